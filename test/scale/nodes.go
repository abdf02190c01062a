package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/blockfs/blockfs/test/cluster"
	"github.com/blockfs/blockfs/test/harness"
)

// starters is how many nodes join at once.
const starters = 8

func (o *options) measureNodes(context.Context) error {
	fmt.Printf("%d real nodes, each with a mount\n", o.Nodes)
	began := time.Now()
	nodes, err := o.startCluster(o.newFounder(o.Work, "node0", 7743), o.Nodes)
	defer killAll(nodes...)
	if err != nil {
		return err
	}
	row("all joined in", "%.1f s", time.Since(began).Seconds())

	began = time.Now()
	if err := harness.InParallel(starters, o.Nodes, func(i int) error { return putBlock(nodes[i], i) }); err != nil {
		return err
	}
	if err := harness.InParallel(starters, o.Nodes, func(i int) error { return checkSeesAll(nodes[i], o.Nodes) }); err != nil {
		return err
	}
	row("each put a block and read them all in", "%.1f s", time.Since(began).Seconds())
	return o.measureIdle(nodes)
}

// startCluster starts a founder and some new nodes, which are named node1, node2 and
// so on. It returns them even if it fails, for the caller to kill.
func (o *options) startCluster(founder *cluster.Node, count int) ([]*cluster.Node, error) {
	dir, err := os.MkdirTemp(o.Work, "joiners")
	if err != nil {
		return nil, err
	}
	nodes := []*cluster.Node{founder}
	for i := 1; i < count; i++ {
		nodes = append(nodes, o.newNode(cluster.Config{
			Dir: dir, Name: fmt.Sprint("node", i), SecretFile: founder.SecretFile, Listen: "127.0.0.1:0", Join: founder.Listen,
		}))
	}
	if err := founder.Start(); err != nil {
		return nodes, err
	}
	return nodes, harness.InParallel(starters, count-1, func(i int) error { return nodes[i+1].Start() })
}

// checkSeesAll checks that a node sees every node, and the block of each.
func checkSeesAll(n *cluster.Node, nodes int) error {
	for i := range nodes {
		if err := readBlock(n, i); err != nil {
			return err
		}
	}
	names, err := os.ReadDir(n.Mount)
	if err != nil {
		return err
	}
	status, err := n.Status()
	if err == nil && (len(names) != nodes || len(status.Nodes) != nodes || status.Blocks != nodes || status.Lost != 0) {
		return fmt.Errorf("%s lists %d names, %d nodes and %d blocks, of which %d are lost", n.Mount, len(names), len(status.Nodes), status.Blocks, status.Lost)
	}
	return err
}

func (o *options) measureIdle(nodes []*cluster.Node) error {
	var pids []int
	for _, n := range nodes {
		pids = append(pids, n.PID())
	}
	time.Sleep(o.Period) // for gossip to finish with the joins
	shares, err := cpuShares(pids, o.idle)
	if err != nil {
		return err
	}
	rss, err := nodes[1].ResidentKiB()
	row("an idle node", "%.2f%% of a core (the busiest, %.2f%%), and %d MB", 100*median(shares[1:]), 100*slices.Max(shares[1:]), rss<<10/1e6)
	row("their idle master", "%.2f%% of a core", 100*shares[0])
	return err
}

func (o *options) idle() error {
	time.Sleep(o.Period)
	return nil
}

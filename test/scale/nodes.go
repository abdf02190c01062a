package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// starters is how many nodes join at once.
const starters = 8

func (o *options) measureNodes(context.Context) error {
	fmt.Printf("%d real nodes, each with a mount\n", o.Nodes)
	began := time.Now()
	nodes, err := o.startCluster(founder(filepath.Join(o.Work, "node0"), 7743), o.Nodes)
	defer killAll(nodes)
	if err != nil {
		return err
	}
	row("all joined in", "%.1f s", time.Since(began).Seconds())

	began = time.Now()
	if err := inParallel(o.Nodes, starters, func(i int) error { return putBlock(nodes[i], i) }); err != nil {
		return err
	}
	if err := inParallel(o.Nodes, starters, func(i int) error { return agrees(nodes[i], o.Nodes) }); err != nil {
		return err
	}
	row("each put a block and read them all in", "%.1f s", time.Since(began).Seconds())
	return o.measureIdle(nodes)
}

// startCluster returns those that have started even if it fails. The joiners are
// named node1, node2 and so on.
func (o *options) startCluster(first site, count int) (nodes []*process, err error) {
	joiners, err := os.MkdirTemp(o.Work, "joiners")
	if err != nil {
		return nil, err
	}
	nodes = make([]*process, count)
	if nodes[0], err = o.start(first); err != nil {
		return nil, err
	}
	return nodes, inParallel(count-1, starters, func(i int) (err error) {
		nodes[i+1], err = o.start(site{dir: filepath.Join(joiners, fmt.Sprint("node", i+1)), secret: first.secret, join: first.listen})
		return err
	})
}

func killAll(nodes []*process) {
	for _, p := range slices.Backward(nodes) {
		if p != nil {
			p.kill()
		}
	}
}

// agrees checks that a node sees every node, and the block of each.
func agrees(p *process, nodes int) error {
	for i := range nodes {
		if err := readBlock(p, i); err != nil {
			return err
		}
	}
	names, err := os.ReadDir(p.mount())
	if err != nil {
		return err
	}
	status, err := p.status()
	if err == nil && (len(names) != nodes || len(status.Nodes) != nodes || status.Blocks != nodes || status.Lost != 0) {
		return fmt.Errorf("%s lists %d names, %d nodes and %d blocks, of which %d are lost", p.mount(), len(names), len(status.Nodes), status.Blocks, status.Lost)
	}
	return err
}

func (o *options) measureIdle(nodes []*process) error {
	var pids []int
	for _, p := range nodes {
		pids = append(pids, p.cmd.Process.Pid)
	}
	time.Sleep(o.Spell) // for gossip to finish with the joins
	shares, err := cpuShares(pids, o.idle)
	if err != nil {
		return err
	}
	rss, err := nodes[1].rss()
	row("an idle node", "%.2f%% of a core (the busiest, %.2f%%), and %d MB", 100*median(shares[1:]), 100*slices.Max(shares[1:]), rss/1e6)
	row("their idle master", "%.2f%% of a core", 100*shares[0])
	return err
}

func (o *options) idle() error {
	time.Sleep(o.Spell)
	return nil
}

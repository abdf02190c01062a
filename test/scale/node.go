package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"github.com/blockfs/blockfs/node"
	"github.com/blockfs/blockfs/test/cluster"
	"github.com/blockfs/blockfs/test/harness"
)

// memoryBudget has room for a page of each block, so that none is evicted.
const memoryBudget int64 = 16 << 30

var poller = harness.Poller{Timeout: 2 * time.Minute, Interval: 5 * time.Millisecond}

// newNode completes the configuration of a node.
func (o *options) newNode(cfg cluster.Config) *cluster.Node {
	cfg.Program, cfg.Poller, cfg.SameHost = o.Blockfs, poller, true
	cfg.Flags = []string{"--memory", fmt.Sprint(memoryBudget)}
	return cluster.NewNode(cfg)
}

// newFounder returns the first node of a new cluster, which has a secret of its own.
func (o *options) newFounder(dir, name string, port int) *cluster.Node {
	return o.newNode(cluster.Config{
		Dir: dir, Name: name, SecretFile: filepath.Join(dir, name+".secret"), Listen: fmt.Sprint("127.0.0.1:", port),
	})
}

// inProcessConfig is for running a founder inside this program.
func inProcessConfig(founder *cluster.Node) node.Config {
	return node.Config{
		StateDir: founder.StateDir, SecretFile: founder.SecretFile, Listen: founder.Listen, Name: founder.Name, Host: "here",
		Memory: memoryBudget, Timeout: poller.Timeout, Log: slog.New(slog.DiscardHandler),
	}
}

// inProcess runs a founder inside this program, with no mount, until use returns.
func inProcess(ctx context.Context, founder *cluster.Node, use func(*node.Node) error) error {
	n, err := node.Start(ctx, inProcessConfig(founder))
	if err != nil {
		return err
	}
	return errors.Join(use(n), n.Close())
}

// killAll kills those of the nodes that are running, the last first. It is for
// cleaning up, so it only logs a failure.
func killAll(nodes ...*cluster.Node) {
	for _, n := range slices.Backward(nodes) {
		if err := n.Kill(); err != nil {
			log.Print(err)
		}
	}
}

// cpuShares returns the part of a core that each of some processes uses during work.
func cpuShares(pids []int, work func() error) ([]float64, error) {
	shares := make([]float64, len(pids))
	add := func(sign float64) error {
		for i, pid := range pids {
			used, err := harness.CPUTime(pid)
			if err != nil {
				return err
			}
			shares[i] += sign * float64(used)
		}
		return nil
	}
	began := time.Now()
	err := errors.Join(add(-1), work(), add(+1))
	took := float64(time.Since(began))
	for i := range shares {
		shares[i] /= took
	}
	return shares, err
}

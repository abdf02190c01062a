package main

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/blockfs/blockfs/node"
	"github.com/blockfs/blockfs/store"
	"github.com/blockfs/blockfs/test/cluster"
	"github.com/blockfs/blockfs/test/heap"
)

// fewBlocks is the size of the cluster that the large one is compared with.
const fewBlocks = 10_000

// measureBlocks uses one node as both master and holder, so that a restart has all there is to do:
// load the snapshot, replay the log, scan the disk and report every copy.
func (o *options) measureBlocks(ctx context.Context) error {
	fmt.Printf("%d blocks, on a node that is also the master\n", o.Blocks)
	small, large, err := o.fillBoth(ctx)
	if err != nil {
		return err
	}
	if err := o.measureHeap(ctx, large); err != nil {
		return err
	}
	debug.FreeOSMemory()

	defer killAll(small, large)
	if err := small.Start(); err != nil {
		return err
	}
	if err := o.timeStart(large, "restart to first read"); err != nil {
		return err
	}
	if err := o.measureRSS(small, large); err != nil {
		return err
	}
	if err := compareRates([2]*cluster.Node{small, large}, [2]int{fewBlocks, o.Blocks}); err != nil {
		return err
	}
	if err := large.Kill(); err != nil {
		return err
	}
	if err := o.timeStart(large, "the same after kill -9"); err != nil {
		return err
	}
	return errors.Join(large.Terminate(), small.Terminate())
}

// timeStart starts the large cluster's node, and prints the time until it has served a block.
func (o *options) timeStart(n *cluster.Node, label string) error {
	began := time.Now()
	if err := n.Start(); err != nil {
		return err
	}
	if err := readBlock(n, o.Blocks-1); err != nil {
		return err
	}
	row(label, "%.1f s", time.Since(began).Seconds())
	return nil
}

func (o *options) measureRSS(small, large *cluster.Node) error {
	time.Sleep(o.Period) // for the new leader to finish reviewing every block
	base, err := small.ResidentKiB()
	if err != nil {
		return err
	}
	rss, err := large.ResidentKiB()
	row("RSS of master and node together", "%d MB, %d bytes for each further block", rss<<10/1e6, (rss-base)<<10/int64(max(o.Blocks-fewBlocks, 1)))
	return err
}

// measureHeap runs the node in this process, where a garbage collection can be forced, and then its
// store alone. The difference between the two heaps is the master's.
func (o *options) measureHeap(ctx context.Context, founder *cluster.Node) error {
	cfg, base, whole := inProcessConfig(founder), heap.Live(), 0
	stored := store.Config{State: cfg.StateDir, Disks: []store.Disk{{Dir: cfg.StateDir}}, Memory: cfg.Memory, Log: cfg.Log}
	err := inProcess(ctx, founder, func(n *node.Node) error {
		status, err := n.Commands().Status(ctx)
		for err == nil && status.Surveying { // the memory of a review in progress would count as live
			status, err = n.Commands().Status(ctx)
		}
		if err == nil && (status.Blocks != o.Blocks || status.Nodes[0].Copies != o.Blocks) {
			err = fmt.Errorf("a restart found %d blocks and %d copies", status.Blocks, status.Nodes[0].Copies)
		}
		whole, stored.Cluster, stored.Node = heap.Live()-base, status.Cluster, n.Self().ID
		return err
	})
	if err != nil {
		return err
	}
	base = heap.Live()
	alone, err := store.Open(stored)
	if err != nil {
		return err
	}
	alone.All()
	own := heap.Live() - base
	row("live heap of the master", "%d bytes a block", (whole-own)/o.Blocks)
	row("live heap of the node", "%d bytes a block", own/o.Blocks)
	return alone.Close()
}

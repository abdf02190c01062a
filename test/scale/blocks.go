package main

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/blockfs/blockfs/internal/heap"
	"github.com/blockfs/blockfs/node"
	"github.com/blockfs/blockfs/store"
)

// fewBlocks is the size of the cluster that the large one is compared with.
const fewBlocks = 10_000

// measureBlocks uses one node as both master and holder, so that a restart has
// all there is to do: snapshot, log, disk scan and report.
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

	few, err := o.start(small)
	if err != nil {
		return err
	}
	defer few.stop()
	many, err := o.restart(large, "restart to first read")
	if err != nil {
		return err
	}
	defer many.kill()
	if err := o.measureRSS(few, many); err != nil {
		return err
	}
	if err := compareRates([2]*process{few, many}, [2]int{fewBlocks, o.Blocks}); err != nil {
		return err
	}
	many.kill()
	again, err := o.restart(large, "the same after kill -9")
	if err == nil {
		again.stop()
	}
	return err
}

func (o *options) restart(s site, label string) (*process, error) {
	began := time.Now()
	p, err := o.start(s)
	if err != nil {
		return nil, err
	}
	if err := readBlock(p, o.Blocks-1); err != nil {
		p.kill()
		return nil, err
	}
	row(label, "%.1f s", time.Since(began).Seconds())
	return p, nil
}

func (o *options) measureRSS(few, many *process) error {
	time.Sleep(o.Spell) // for the takeover's surveys
	base, err := few.rss()
	if err != nil {
		return err
	}
	rss, err := many.rss()
	row("RSS of master and node together", "%d MB, %d bytes for each further block", rss/1e6, (rss-base)/max(o.Blocks-fewBlocks, 1))
	return err
}

// measureHeap opens the node here, where a collection can be forced, and then
// its store alone. The difference is the master's.
func (o *options) measureHeap(ctx context.Context, s site) error {
	cfg, base, whole := s.config(), heap.Live(), 0
	stored := store.Config{State: cfg.StateDir, Disks: []store.Disk{{Dir: cfg.StateDir}}, Memory: cfg.Memory, Log: cfg.Log}
	err := inProcess(ctx, s, func(n *node.Node) error {
		status, err := n.Status(ctx)
		for err == nil && status.Surveying { // its garbage would pass for live
			status, err = n.Status(ctx)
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

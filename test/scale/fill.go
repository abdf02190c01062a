package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node"
	"github.com/blockfs/blockfs/node/vfs"
	"github.com/blockfs/blockfs/test/cluster"
	"github.com/blockfs/blockfs/test/harness"
)

// fillers is how many puts are under way at once.
const fillers = 16

func blockName(i int) string { return fmt.Sprint("rdd_3_", i) }

func blockBytes(i int) []byte { return fmt.Appendf(nil, "%0100d", i) }

// fillBoth returns the founders of a cluster with few blocks, and of one with many.
func (o *options) fillBoth(ctx context.Context) (small, large *cluster.Node, err error) {
	defer unix.Sync() // so that no writeback runs during what is timed
	small = o.newFounder(o.Work, "small", 7741)
	large, err = o.fillLarge(ctx)
	return small, large, errors.Join(err, fill(ctx, small, fewBlocks))
}

// fillLarge returns the founder of the cluster with many blocks.
func (o *options) fillLarge(ctx context.Context) (*cluster.Node, error) {
	large := o.newFounder(cmp.Or(o.Keep, o.Work), "large", 7742)
	if err := os.MkdirAll(large.Dir, 0o700); err != nil {
		return large, err
	}
	return large, fill(ctx, large, o.Blocks)
}

// fill brings a cluster of one node up to a number of blocks, all in one directory. These are real
// puts, which skip only FUSE.
func fill(ctx context.Context, founder *cluster.Node, blocks int) error {
	return inProcess(ctx, founder, func(n *node.Node) error {
		status, err := n.Commands().Status(ctx)
		if err != nil {
			return err
		} else if status.Blocks > blocks {
			return fmt.Errorf("%s has %d blocks already: remove it", founder.StateDir, status.Blocks)
		}
		return harness.InParallel(fillers, blocks-status.Blocks, func(i int) error { return put(ctx, n, status.Blocks+i) })
	})
}

func put(ctx context.Context, n *node.Node, i int) error {
	at := catalog.Key{Dir: block.Root, Name: blockName(i)}
	_, h, err := n.Files().Opener.Create(ctx, at, syscall.S_IFREG|0o644, vfs.Owner{}, vfs.Access{Write: true, Truncate: true})
	if errors.Is(err, block.ErrExists) { // a put that a kill has left pending is not counted at first
		return nil
	} else if err != nil {
		return err
	}
	defer h.Close()
	if err := h.Writer().Append(ctx, blockBytes(i)); err != nil {
		return err
	}
	return h.Writer().Flush()
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sync/errgroup"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node"
)

// fillers is how many puts are under way at once.
const fillers = 16

func blockName(i int) string { return fmt.Sprint("rdd_3_", i) }

func blockBytes(i int) []byte { return fmt.Appendf(nil, "%0100d", i) }

// inProcess runs a node inside this program during use.
func inProcess(ctx context.Context, s site, use func(*node.Node) error) error {
	n, err := node.Start(ctx, s.config())
	if err != nil {
		return err
	}
	return errors.Join(use(n), n.Close())
}

// fillBoth returns the founders of a cluster with few blocks, and of one with many.
func (o *options) fillBoth(ctx context.Context) (small, large site, err error) {
	small, large = founder(filepath.Join(o.Work, "small"), 7741), founder(filepath.Join(cmp.Or(o.Keep, o.Work), "large"), 7742)
	if err := os.MkdirAll(filepath.Dir(large.dir), 0o700); err != nil {
		return small, large, err
	}
	defer unix.Sync() // or else writeback runs during what is timed
	return small, large, errors.Join(fill(ctx, small, fewBlocks), fill(ctx, large, o.Blocks))
}

// fill brings a cluster of one node up to so many blocks, in one directory. They are
// real puts, which skip only FUSE.
func fill(ctx context.Context, s site, blocks int) error {
	return inProcess(ctx, s, func(n *node.Node) error {
		status, err := n.Status(ctx)
		if err != nil {
			return err
		} else if status.Blocks > blocks {
			return fmt.Errorf("%s has %d blocks already: remove it", s.dir, status.Blocks)
		}
		return inParallel(blocks-status.Blocks, fillers, func(i int) error { return put(ctx, n, status.Blocks+i) })
	})
}

func put(ctx context.Context, n *node.Node, i int) error {
	at := catalog.Key{Dir: block.Root, Name: blockName(i)}
	_, h, err := n.Create(ctx, at, syscall.S_IFREG|0o644, node.Owner{}, node.Access{Write: true, Truncate: true})
	if err != nil {
		return err
	}
	defer h.Close()
	if err := h.Append(ctx, blockBytes(i)); err != nil {
		return err
	}
	return h.Flush()
}

// inParallel does the numbered tasks, some at a time, until one fails.
func inParallel(tasks, workers int, do func(i int) error) error {
	group, ctx := errgroup.WithContext(context.Background())
	for worker := range workers {
		group.Go(func() (err error) {
			for i := worker; i < tasks && err == nil && ctx.Err() == nil; i += workers {
				err = do(i)
			}
			return err
		})
	}
	return group.Wait()
}

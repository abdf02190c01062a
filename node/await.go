package node

import (
	"context"
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// Await returns, without limit, once a name is that of a published block or of
// something that is not a block.
func (n *Node) Await(ctx context.Context, at catalog.Key) error {
	for {
		// The directory comes first, so that a name made after the look changes it.
		dir, err := n.master.Lookup(ctx, catalog.Self(at.Dir))
		if err != nil {
			return err
		}
		watched, err := n.inTheWay(ctx, dir.Entry, at.Name)
		if watched == nil || err != nil {
			return err
		}
		if err := n.master.Watch(ctx, watched); err != nil {
			return err
		}
		if ctx.Err() != nil {
			return block.ErrInterrupted
		}
	}
}

// inTheWay returns an entry that must change before a name is published, or nil.
func (n *Node) inTheWay(ctx context.Context, dir *catalog.Entry, name string) (*catalog.Entry, error) {
	view, err := n.master.Lookup(ctx, catalog.Key{Dir: dir.Ino, Name: name})
	switch {
	case err == nil && view.Origin == 0:
		return view.Entry, nil
	case !errors.Is(err, block.ErrNotFound):
		return nil, err
	}
	slice, ok := block.SliceOf(name)
	if !ok {
		return dir, nil
	}
	for _, part := range []string{slice.DataName(), slice.IndexName()} {
		if watched, err := n.inTheWay(ctx, dir, part); watched != nil || err != nil {
			return watched, err
		}
	}
	return nil, nil
}

package files

import (
	"context"
	"errors"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/client"
	"github.com/blockfs/blockfs/node/publish"
	"github.com/blockfs/blockfs/node/spark"
	"github.com/blockfs/blockfs/node/vfs"
	"github.com/blockfs/blockfs/node/write"
)

// Names is the tree of names, as this node's programs see it.
type Names struct {
	newID     func() uint64
	catalog   *client.Names
	drafts    *write.Drafts
	publisher *publish.Publisher
	outputs   *spark.MapOutputs
	levels    *levels
}

// Lookup returns the entry with a key. For a file with a draft on this node it describes the
// draft, if readers here would get that. A shuffle block may be a range of a map output.
func (n *Names) Lookup(ctx context.Context, key catalog.Key) (vfs.File, error) {
	for {
		retired := n.drafts.Retired()
		view, err := n.catalog.Lookup(ctx, key)
		if errors.Is(err, block.ErrNotFound) {
			slice, err := n.outputs.FindSlice(ctx, key)
			if err != nil {
				return vfs.File{}, err
			}
			return vfs.File{Entry: slice.Entry, Extent: vfs.ExtentOf(slice.Entry)}, nil
		} else if err != nil {
			return vfs.File{}, err
		}
		if file := n.drafts.Overlay(view); file.Draft || !view.IsFile() || retired == n.drafts.Retired() {
			return file, nil
		}
	}
}

// Peek is Lookup for an entry that is cached under a lease, and has no draft here.
func (n *Names) Peek(key catalog.Key) (vfs.File, bool) {
	view, ok := n.catalog.Peek(key)
	if !ok || n.drafts.Has(view.Ino) {
		return vfs.File{}, false
	}
	return vfs.FileOf(view), true
}

// Leases reports whether the node has a lease on a name that leads to a file.
func (n *Names) Leases(key catalog.Key, ino block.Ino) bool {
	view, ok := n.catalog.Peek(key)
	return ok && view.Ino == ino
}

// LeasedUntil returns when the node's lease on an entry ends, or the zero time.
func (n *Names) LeasedUntil(e *catalog.Entry) time.Time {
	if view, ok := n.catalog.Peek(e.Key()); ok && view.Entry == e {
		return view.Until
	}
	return time.Time{}
}

// List returns a directory's entries, of which only the names, inos and types count.
func (n *Names) List(ctx context.Context, dir block.Ino) ([]*catalog.Entry, error) {
	return n.catalog.List(ctx, dir)
}

// Await returns, without limit, once a name is that of a block that has been closed, or of
// something that is not a block.
func (n *Names) Await(ctx context.Context, at catalog.Key) error {
	for {
		// The directory comes first, so that a name made after the next lookup changes it.
		dir, err := n.catalog.Lookup(ctx, catalog.Self(at.Dir))
		if err != nil {
			return err
		}
		blocker, waiting, err := n.blockerOf(ctx, dir.Entry, at.Name)
		if !waiting || err != nil {
			return err
		}
		if err := n.catalog.Watch(ctx, blocker); err != nil {
			return err
		}
		if ctx.Err() != nil {
			return block.ErrInterrupted
		}
	}
}

// blockerOf returns an entry that must change before a name is published, if there is one.
func (n *Names) blockerOf(ctx context.Context, dir *catalog.Entry, name string) (_ *catalog.Entry, found bool, _ error) {
	view, err := n.catalog.Lookup(ctx, catalog.Key{Dir: dir.Ino, Name: name})
	if err == nil && view.BytesID != 0 && view.IsFile() {
		isOpen, err := n.drafts.IsOpen(ctx, view.Ino)
		return view.Entry, isOpen || err != nil, block.IgnoreNotFound(err) // a name that has just gone is looked up again
	} else if !errors.Is(err, block.ErrNotFound) {
		return view.Entry, err == nil && view.BytesID == 0, err
	}
	slice, ok := block.SliceOf(name)
	if !ok {
		return dir, true, nil
	}
	if blocker, found, err := n.blockerOf(ctx, dir, slice.DataName()); found || err != nil {
		return blocker, found, err
	}
	return n.blockerOf(ctx, dir, slice.IndexName())
}

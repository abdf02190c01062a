package node

import (
	"context"
	"errors"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/master/catalog"
)

// Content identifies the bytes behind a file: a version, or a draft. It is 0
// for a file that has never had any.
type Content uint64

// Extent is the part of a file's attributes that its content decides.
type Extent struct {
	Content   Content
	Bytes     block.VersionID // the same for versions that differ only in level; 0 for a draft
	Size      int64
	Allocated int64 // Size, less holes
	Modified  int64
	Draft     bool // it can change at any moment
}

// File is an entry as this node's programs see it.
type File struct {
	*catalog.Entry
	Extent
	// Until is how long all this stays true, unless the mirror is told otherwise.
	Until time.Time
}

// SetMirror names who keeps what Lookup returns. It must not use the node.
func (n *Node) SetMirror(m master.Mirror) { n.master.SetMirror(m) }

// Leases reports whether the node has a lease on a name that leads to an entry.
func (n *Node) Leases(key catalog.Key, ino block.Ino) bool {
	view, ok := n.master.Peek(key)
	return ok && view.Ino == ino
}

// LeasedUntil returns when the node's lease on an entry ends, or the zero time.
func (n *Node) LeasedUntil(e *catalog.Entry) time.Time {
	if view, ok := n.master.Peek(e.Key()); ok && view.Entry == e {
		return view.Until
	}
	return time.Time{}
}

// Peek is Lookup for an entry that is cached under lease and has no draft here.
func (n *Node) Peek(key catalog.Key) (File, bool) {
	view, ok := n.master.Peek(key)
	if !ok || n.draftOf(view.Ino) != nil {
		return File{}, false
	}
	return File{view.Entry, extentOf(view.Entry), view.Until}, true
}

// Lookup returns the entry with a key.
func (n *Node) Lookup(ctx context.Context, key catalog.Key) (File, error) {
	for {
		published := n.publishes.Load()
		view, err := n.master.Lookup(ctx, key)
		if errors.Is(err, block.ErrNotFound) {
			slice, err := n.outputs.FindSlice(ctx, key)
			if err != nil {
				return File{}, err
			}
			return File{Entry: slice.Entry, Extent: extentOf(slice.Entry)}, nil
		} else if err != nil {
			return File{}, err
		}
		// If a draft ended in between, the view is from before it and the draft is gone.
		if file := n.fileOf(view); file.Draft || !view.IsFile() || published == n.publishes.Load() {
			return file, nil
		}
	}
}

// fileOf shows this node's draft of a file, if readers here would get that.
func (n *Node) fileOf(view master.View) File {
	if d := n.draftOf(view.Ino); d != nil && (!d.put || view.Unborn) {
		if extent, ok := d.extent(); ok {
			return File{Entry: view.Entry, Extent: extent}
		}
		// Mappings of it are coherent only if all are of the same content from the start.
		if extent := extentOf(view.Entry); d.mappable.Load() && d.entry.Load().Version.ID == view.Version.ID {
			extent.Content, extent.Draft = d.id, true
			return File{Entry: view.Entry, Extent: extent}
		}
	}
	return File{view.Entry, extentOf(view.Entry), view.Until}
}

func extentOf(e *catalog.Entry) Extent {
	return Extent{Content: Content(e.Version.ID), Bytes: e.Origin, Size: e.Version.Length() + int64(len(e.Target)), Allocated: e.Version.Allocated(), Modified: e.Mtime}
}

// List returns a directory's entries, of which only the names, inos and types count.
func (n *Node) List(ctx context.Context, dir block.Ino) ([]*catalog.Entry, error) {
	return n.master.List(ctx, dir)
}

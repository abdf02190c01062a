package node

import (
	"context"
	"errors"
	"io"
	"os"
	"sync/atomic"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/store"
)

// wholeFetch is the largest block that is fetched in full when it is opened,
// after which the kernel can serve it. Larger ones come as they are read.
const wholeFetch = 4 << 20

// get opens the current version of a file.
func (n *Node) get(ctx context.Context, view master.View) (*reading, error) {
	for {
		var err error
		if view.Unborn {
			if view, err = n.master.AwaitBirth(ctx, view.Ino); err != nil {
				return nil, err
			}
		}
		r, err := n.openVersion(ctx, view)
		if !errors.Is(err, block.ErrNotFound) {
			return r, err
		}
		// That version has just been replaced, or the file removed.
		tried := view.Version.ID
		if view, err = n.master.Lookup(ctx, catalog.Self(view.Ino)); err != nil {
			return nil, err
		}
		if view.Version.ID == tried {
			return nil, block.ErrIO.Errorf("the catalog does not know version %s of %q", tried, view.Name)
		}
	}
}

// openVersion looks in memory and on disk, and then to the peers.
func (n *Node) openVersion(ctx context.Context, view master.View) (*reading, error) {
	r := newReading(view.Entry)
	if view.Version.ID == 0 {
		return r, nil
	}
	var err error
	rdd := block.RDDOf(view.Parent, view.Name)
	if r.local, err = n.store.Open(view.Version, rdd); err == nil {
		return r, nil
	}
	switch {
	case errors.Is(err, block.ErrCorrupt):
		n.restore(view.Version, rdd)
	case !errors.Is(err, block.ErrNotFound):
		n.log.Warn("cannot open a local copy; trying peers", "block", view.Name, "error", err)
	}
	if view.Version.Size == 0 {
		return r, nil
	}

	f := n.joinFetch(view.Version, rdd, block.Cached, view.Holders)
	if err := f.begin(ctx); err != nil {
		f.leave()
		return nil, err
	}
	if f.complete() {
		if r.local, err = n.store.Open(view.Version, rdd); err == nil {
			f.leave()
			return r, nil
		}
	}
	r.remote = &remoteReader{fetch: f}
	return r, nil
}

// reading is an open version. It stays whole whatever happens to its file.
type reading struct {
	entry  *catalog.Entry // as it was when opened
	local  *store.Reader
	remote *remoteReader // if there is no local copy, and the version is not empty
	refs   atomic.Int32
}

func newReading(e *catalog.Entry) *reading {
	r := &reading{entry: e}
	r.refs.Store(1)
	return r
}

func (r *reading) size() int64 { return r.entry.Version.Size }

// readAt fills p, or as much of it as lies before the end.
func (r *reading) readAt(ctx context.Context, p []byte, offset int64) (int, error) {
	if offset >= r.size() {
		return 0, nil
	}
	p = p[:min(int64(len(p)), r.size()-offset)]
	if r.remote != nil {
		return len(p), r.remote.readAt(ctx, p, offset)
	}
	n, err := r.local.File.ReadAt(p, offset)
	if errors.Is(err, io.EOF) {
		err = block.ErrCorrupt.Errorf("the copy of %q has been cut short", r.entry.Name)
	}
	return n, err
}

func (r *reading) lend(accept func(*os.File) bool) bool {
	return r.local != nil && r.local.Lendable() && accept(r.local.File)
}

func (r *reading) share() *reading {
	r.refs.Add(1)
	if r.local != nil {
		r.local.Touch()
	}
	return r
}

func (r *reading) close() {
	switch {
	case r == nil || r.refs.Add(-1) > 0:
	case r.local != nil:
		r.local.Close()
	case r.remote != nil:
		r.remote.close()
	}
}

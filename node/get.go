package node

import (
	"context"
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/master/catalog"
)

// wholeFetch is the largest block that is fetched in full when it is opened,
// after which the kernel can serve it. Larger ones come as they are read.
const wholeFetch = 4 << 20

// maxSearches bounds how often an open looks for a version whose copies come and go.
const maxSearches = 4

// get opens the current version of a file.
func (n *Node) get(ctx context.Context, view master.View) (*reading, error) {
	for {
		var err error
		if view.Unborn {
			if view, err = n.master.AwaitBirth(ctx, view.Ino); err != nil {
				return nil, err
			}
		}
		if view, err = n.checkSynced(ctx, view); err != nil {
			return nil, err
		}
		bytes, err := n.openVersion(ctx, view)
		if err == nil {
			return newReading(view.Entry, bytes), nil
		} else if !errors.Is(err, block.ErrNotFound) {
			return nil, err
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

func (n *Node) openVersion(ctx context.Context, view master.View) (bytesAt, error) {
	stored, err := n.openStored(ctx, view)
	for searches := 1; searches < maxSearches && errors.Is(err, errCopiesMoved); searches++ {
		stored, err = n.openStored(ctx, view) // the new copy may be on this very node
	}
	if err != nil || view.Version.Unpacked == 0 {
		return stored, err
	}
	return unpack(stored, view.Version), nil
}

// openStored looks in memory and on disk, and then to the peers.
func (n *Node) openStored(ctx context.Context, view master.View) (bytesAt, error) {
	version, rdd := view.Version, block.RDDOf(view.Parent, view.Name)
	if local := n.openLocal(version, rdd, false); local != nil || version.Size == 0 {
		return local, nil
	}
	f := n.joinFetch(version, rdd, view.Holders)
	if err := f.begin(ctx, n.fetchSmall(view)); err != nil {
		f.leave()
		return nil, err
	}
	if f.complete() {
		if local := n.openLocal(version, rdd, true); local != nil {
			f.leave()
			return local, nil
		}
	}
	return &remoteReader{fetch: f, end: version.Size}, nil
}

// openLocal returns this node's copy of a version, or nil.
func (n *Node) openLocal(v block.Version, rdd block.RDD, fetched bool) bytesAt {
	local, err := n.store.Open(v, rdd)
	switch {
	case err == nil:
		return localBytes{local, fetched}
	case !errors.Is(err, block.ErrNotFound) && !errors.Is(err, block.ErrCorrupt):
		n.log.Warn("cannot open a local copy; trying peers", "version", v.ID, "error", err)
	}
	return nil
}

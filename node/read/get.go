package read

import (
	"context"
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// WholeFetchSize is the largest block that is fetched in full when it is opened,
// after which the kernel can serve it. Larger ones come as they are read.
const WholeFetchSize = 4 << 20

// maxSearches bounds how often an open looks for a version whose copies come and go.
const maxSearches = 4

// Get opens the current version of a file. It waits for the file's first put, if that is under way.
func (r *Reader) Get(ctx context.Context, view proto.View) (_ *Version, err error) {
	for {
		if view.FirstPut {
			if view, err = r.cfg.Names.AwaitFirstPut(ctx, view.Ino); err != nil {
				return nil, err
			}
		}
		if view, err = r.CheckSynced(ctx, view); err != nil {
			return nil, err
		}
		if opened, err := r.OpenVersion(ctx, view); !errors.Is(err, block.ErrNotFound) {
			return opened, err
		}
		// That version has just been replaced, or the file removed.
		tried := view.Version.ID
		if view, err = r.cfg.Names.Lookup(ctx, catalog.Self(view.Ino)); err != nil {
			return nil, err
		}
		if view.Version.ID == tried {
			return nil, block.ErrIO.Errorf("the catalog does not know version %s of %q", tried, view.Name)
		}
	}
}

// openStored opens a version's bytes as they are stored: from the local copy, from one that
// a batch has brought, or else through a fetch.
func (r *Reader) openStored(ctx context.Context, view proto.View) (byteReader, error) {
	version, rdd := view.Version, block.RDDOf(view.Parent, view.Name)
	if local, ok := r.openLocal(version, rdd); ok {
		return localCopy{Reader: local}, nil
	} else if version.Size == 0 {
		return noBytes{}, nil
	}
	if wasInBatch, err := r.batches.claim(ctx, view); err != nil {
		return nil, err
	} else if wasInBatch {
		if local, ok := r.openLocal(version, rdd); ok {
			return localCopy{Reader: local, justFetched: true}, nil
		}
	}
	f := r.fetches.join(version, rdd, view.Holders)
	if err := f.begin(ctx); err != nil {
		r.fetches.leave(f)
		return nil, err
	}
	if f.isComplete() {
		if local, ok := r.openLocal(version, rdd); ok {
			r.fetches.leave(f)
			return localCopy{Reader: local, justFetched: true}, nil
		}
	}
	return newFetchReader(r.fetches, f), nil
}

// CheckSynced returns a file as it is now. It fails if a node has synced newer bytes of
// the file that are out of reach, since serving the older version would undo an fsync.
func (r *Reader) CheckSynced(ctx context.Context, view proto.View) (proto.View, error) {
	if view.SyncedDraft == "" {
		return view, nil
	}
	return r.cfg.Names.CheckSynced(ctx, view.Ino)
}

// OpenVersion opens the very version that a view names. It fails with
// block.ErrNotFound if that has been replaced or removed, and has no copy at hand.
func (r *Reader) OpenVersion(ctx context.Context, view proto.View) (*Version, error) {
	bytes, err := r.openPlain(ctx, view)
	if err != nil {
		return nil, err
	}
	return newVersion(view.Entry, bytes), nil
}

// openPlain opens a version's bytes as a user sees them, which is decompressed.
func (r *Reader) openPlain(ctx context.Context, view proto.View) (byteReader, error) {
	stored, err := r.openStored(ctx, view)
	for searches := 1; searches < maxSearches && errors.Is(err, errCopiesMoved); searches++ {
		stored, err = r.openStored(ctx, view) // the new copy may be on this very node
	}
	if err != nil || view.Version.Uncompressed == 0 {
		return stored, err
	}
	return newDecompressor(stored, view.Version), nil
}

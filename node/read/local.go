package read

import (
	"context"
	"errors"
	"io"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node/activity"
	"github.com/blockfs/blockfs/store"
)

// openLocal opens this node's copy of a version, if it has a good one.
func (r *Reader) openLocal(v block.Version, rdd block.RDD) (*store.Reader, bool) {
	local, err := r.cfg.Store.Open(v, rdd)
	if err != nil && !errors.Is(err, block.ErrNotFound) && !errors.Is(err, block.ErrCorrupt) {
		r.cfg.Log.Warn("cannot open a local copy; trying peers", "version", v.ID, "error", err)
	}
	return local, err == nil
}

// localCopy reads a copy in this node's store.
type localCopy struct {
	*store.Reader
	justFetched bool // by or for the open that returned it, which therefore counts as remote
}

func (l localCopy) readAt(_ context.Context, p []byte, offset int64) error {
	_, err := l.File.ReadAt(p, offset)
	if errors.Is(err, io.EOF) {
		return block.ErrCorrupt.Errorf("%s has been cut short", l.File.Name())
	}
	return err
}

func (l localCopy) place() activity.Place {
	switch {
	case l.justFetched:
		return activity.Remote
	case l.WasInMemory:
		return activity.Memory
	}
	return activity.Disk
}

func (l localCopy) close() { l.Close() }

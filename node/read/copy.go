package read

import (
	"context"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/store"
)

// Warm leaves a copy of a version on this node, unless it has one.
func (r *Reader) Warm(ctx context.Context, view proto.View) error {
	version, rdd := view.Version, block.RDDOf(view.Parent, view.Name)
	if local, ok := r.openLocal(version, rdd); ok {
		local.Close()
		return nil
	} else if version.Size == 0 {
		return nil
	}
	f := r.fetches.join(version, rdd, nil)
	defer r.fetches.leave(f)
	if err := f.fetchAll(ctx); err != nil || f.isComplete() {
		return err
	}
	return block.ErrNoSpace.Errorf("no room for a cached copy")
}

// Download writes a version's stored bytes into an empty draft, from other nodes. It
// tries the holders that it is given first, skips holes, and calls pace before each chunk.
func (r *Reader) Download(ctx context.Context, to *store.Writer, v block.Version, holders []block.NodeID, pace func(bytes int) error) error {
	if err := to.Truncate(v.Size); err != nil {
		return err
	}
	sources := newSourcePool(r.cfg, v, holders)
	defer sources.release()
	chunks := block.Chunks(v.Size)
	for chunk := range chunks {
		sum := v.Sums.At(chunk)
		if sum == block.HoleSum() {
			continue
		}
		offset, length := block.ChunkSpan(v.Size, chunk)
		if err := pace(length); err != nil {
			return err
		}
		var writeErr error
		err := sources.readChunks(ctx, chunk, 1, chunk+1 < chunks, func(_ int, data []byte) { writeErr = to.WriteChunk(data, offset, sum) })
		if err != nil {
			return err
		} else if writeErr != nil {
			return writeErr
		}
	}
	return nil
}

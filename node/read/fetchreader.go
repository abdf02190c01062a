package read

import (
	"context"
	"sync"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node/activity"
)

// fetchReader reads a version through a fetch, and reads ahead while it is read in order.
type fetchReader struct {
	table    *fetchTable
	fetch    *fetch
	uncached directReader // for the chunks that the copy cannot take

	mu        sync.Mutex
	lastChunk int
	streak    int // how many chunks in a row have been read
}

// newFetchReader takes over one use of a fetch.
func newFetchReader(table *fetchTable, f *fetch) *fetchReader {
	return &fetchReader{table: table, fetch: f, uncached: directReader{sources: &f.sources, end: f.version.Size}}
}

func (r *fetchReader) readAt(ctx context.Context, p []byte, offset int64) error {
	switch present, err := r.ensure(ctx, offset, len(p)); {
	case err != nil:
		return err
	case !present:
		return r.uncached.readAt(ctx, p, offset)
	}
	_, err := r.fetch.copy.File().ReadAt(p, offset)
	return err
}

// span maps a range of the copy, or returns no bytes. It does not map a hole, since to
// read one that way would fill it.
func (r *fetchReader) span(ctx context.Context, offset int64, length int) ([]byte, error) {
	for chunk := int(offset / block.ChunkSize); chunk < block.Chunks(offset+int64(length)); chunk++ {
		if r.fetch.version.IsHole(chunk) {
			return nil, nil
		}
	}
	if present, err := r.ensure(ctx, offset, length); !present {
		return nil, err
	}
	return r.fetch.copy.MapRange(offset, length), nil
}

// ensure gets a range into the copy. It reports false, and no error, if the copy cannot take it.
func (r *fetchReader) ensure(ctx context.Context, offset int64, length int) (present bool, _ error) {
	limit := block.Chunks(offset + int64(length))
	for chunk := int(offset / block.ChunkSize); chunk < limit; chunk++ {
		r.readAhead(chunk)
		if present, err := r.fetch.ensure(ctx, chunk, limit); !present {
			return false, explainLoss(r.fetch.version.ID, err)
		}
	}
	return true, nil
}

// readAhead prefetches further the longer the reader has gone in order.
func (r *fetchReader) readAhead(chunk int) {
	switch streak, advanced := r.noteRead(chunk); {
	case advanced:
		r.fetch.prefetch(chunk, chunk+min(streak*chunksPerRequest, maxReadAhead))
	case streak > 0:
		r.fetch.joinSwarm() // a concurrent read may still be joining, and this one should use its relay too
	}
}

// noteRead returns the reader's streak, and whether a read of this chunk has lengthened it.
func (r *fetchReader) noteRead(chunk int) (streak int, advanced bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch chunk {
	case r.lastChunk, r.lastChunk - 1: // a decompressor's decoders run side by side
		return r.streak, false
	case r.lastChunk + 1:
		r.streak++
	default:
		r.streak = 0
	}
	r.lastChunk = chunk
	return r.streak, r.streak > 0
}

func (r *fetchReader) place() activity.Place { return activity.Remote }

func (r *fetchReader) close() {
	r.uncached.freeBuffer()
	r.table.leave(r.fetch)
}

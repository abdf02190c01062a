package read

import (
	"context"
	"sync"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node/activity"
)

const noChunk = -1

// directReader reads a version from its sources without leaving a copy. It buffers one
// chunk, for the reads that follow within it.
type directReader struct {
	sources    *sourcePool
	start, end int64 // all that it may be asked for

	mu       sync.Mutex
	buffer   *block.Buffer // nil until the first read
	buffered int           // the chunk in it, or noChunk
}

func (r *directReader) readAt(ctx context.Context, p []byte, offset int64) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.buffer == nil {
		r.buffer, r.buffered = block.NewBuffer(), noChunk
	}
	for len(p) > 0 {
		if chunk := int(offset / block.ChunkSize); chunk != r.buffered {
			r.buffered = noChunk
			if err := r.fillBuffer(ctx, chunk); err != nil {
				return explainLoss(r.sources.version.ID, err)
			}
			r.buffered = chunk
		}
		n := copy(p, r.buffer[offset%block.ChunkSize:])
		p, offset = p[n:], offset+int64(n)
	}
	return nil
}

// fillBuffer reads as much of a chunk as the reader may be asked for.
func (r *directReader) fillBuffer(ctx context.Context, chunk int) error {
	offset, length := block.ChunkSpan(r.sources.version.Size, chunk)
	from, to := max(r.start-offset, 0), min(r.end-offset, int64(length))
	if to-from < int64(length) {
		return r.sources.readPart(ctx, r.buffer[from:to], offset+from)
	}
	return r.sources.readChunks(ctx, chunk, 1, true, func(_ int, data []byte) { copy(r.buffer[:], data) })
}

func (r *directReader) place() activity.Place { return activity.Remote }

// close is for a reader that has its sources to itself. One that shares them only frees its buffer.
func (r *directReader) close() {
	r.freeBuffer()
	r.sources.release()
}

func (r *directReader) freeBuffer() {
	if r.buffer != nil {
		r.buffer.Free()
	}
}

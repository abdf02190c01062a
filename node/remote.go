package node

import (
	"context"
	"errors"
	"os"
	"sync"

	"github.com/blockfs/blockfs/internal/block"
)

// maxReadAhead is how many chunks a sequential reader is kept ahead by.
const maxReadAhead = 64

// remoteReader reads a version through a fetch.
type remoteReader struct {
	fetch      *fetch
	start, end int64 // all that it may be asked for

	mu     sync.Mutex
	last   int // the chunk that was read last
	streak int // how many chunks in a row have been read

	// The last chunk that could not go into a copy, for the reads that follow.
	uncachedMu    sync.Mutex
	uncached      *block.Buffer
	uncachedChunk int
}

func (r *remoteReader) readAt(ctx context.Context, p []byte, offset int64) error {
	file, err := r.await(ctx, offset, len(p))
	if file != nil {
		_, err = file.ReadAt(p, offset)
		return err
	}
	for len(p) > 0 && err == nil {
		chunk, within := int(offset/block.ChunkSize), int(offset%block.ChunkSize)
		piece := p[:min(len(p), block.ChunkSize-within)]
		err = r.explain(r.readUncached(ctx, piece, chunk, within))
		p, offset = p[len(piece):], offset+int64(len(piece))
	}
	return err
}

// span maps a range of the copy, or returns nil. To read a hole that way would fill it.
func (r *remoteReader) span(ctx context.Context, offset int64, length int) ([]byte, error) {
	for chunk := int(offset / block.ChunkSize); chunk < block.Chunks(offset+int64(length)); chunk++ {
		if r.fetch.version.IsHole(chunk) {
			return nil, nil
		}
	}
	if file, err := r.await(ctx, offset, length); file == nil {
		return nil, err
	}
	return r.fetch.copy.Span(offset, length), nil
}

// await returns the copy's file once a range is in it, or nil if it has no room.
func (r *remoteReader) await(ctx context.Context, offset int64, length int) (*os.File, error) {
	limit := block.Chunks(offset + int64(length))
	for chunk := int(offset / block.ChunkSize); chunk < limit; chunk++ {
		r.readAhead(chunk)
		if present, err := r.fetch.ensure(ctx, chunk, limit); !present {
			return nil, r.explain(err)
		}
	}
	return r.fetch.copy.File(), nil
}

func (r *remoteReader) explain(err error) error {
	if errors.Is(err, block.ErrNotFound) || errors.Is(err, ErrEvicted) {
		return block.ErrIO.Errorf("version %s was removed, and the node that kept it for this reader is gone", r.fetch.version.ID)
	}
	return err
}

// readAhead prefetches further the longer a reader has gone in order.
func (r *remoteReader) readAhead(chunk int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch chunk {
	case r.last, r.last - 1: // decoders run side by side
		return
	case r.last + 1:
		r.streak++
		r.fetch.prefetch(chunk, chunk+min(r.streak*chunksPerRequest, maxReadAhead))
	default:
		r.streak = 0
	}
	r.last = chunk
}

func (r *remoteReader) readUncached(ctx context.Context, p []byte, chunk, within int) error {
	r.uncachedMu.Lock()
	defer r.uncachedMu.Unlock()
	if r.uncached == nil {
		r.uncached, r.uncachedChunk = block.NewBuffer(), -1
	}
	if r.uncachedChunk != chunk {
		r.uncachedChunk = -1
		if err := r.transfer(ctx, chunk); err != nil {
			return err
		}
		r.uncachedChunk = chunk
	}
	copy(p, r.uncached[within:])
	return nil
}

// transfer fills r.uncached with as much of a chunk as the reader may be asked for.
func (r *remoteReader) transfer(ctx context.Context, chunk int) error {
	offset, length := block.ChunkSpan(r.fetch.version.Size, chunk)
	from, to := max(r.start-offset, 0), min(r.end-offset, int64(length))
	if to-from < int64(length) {
		return r.fetch.holders.use(ctx, true, func(src *source) error { return src.readPart(r.uncached[from:to], offset+from) })
	}
	return r.fetch.holders.read(ctx, chunk, 1, true, func(_ int, data []byte) { copy(r.uncached[:], data) })
}

func (r *remoteReader) close() {
	if r.uncached != nil {
		r.uncached.Free()
	}
	r.fetch.leave()
}

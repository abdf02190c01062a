package read

import (
	"context"
	"sync"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node/activity"
)

// decoders is how many chunks of a compressed version are decoded at once.
const decoders = 2

// decompressor is a compressed version as a user sees it. While it is read in order, it
// decodes the next chunks in the background.
type decompressor struct {
	stored byteReader
	length int64
	idle   chan *decoder

	mu      sync.Mutex
	lastEnd int64 // where the last read ended
	current *decodedChunk
	ahead   []*decodedChunk // in order
}

// decodedChunk is a chunk of the plain bytes. Its buffer and err are set once done is closed.
type decodedChunk struct {
	index  int
	buffer *block.Buffer
	err    error
	done   chan struct{}
}

func newDecompressor(stored byteReader, v block.Version) *decompressor {
	d := &decompressor{stored: stored, length: v.Uncompressed, idle: make(chan *decoder, decoders)}
	for range decoders {
		d.idle <- newDecoder(stored, v.Size)
	}
	return d
}

func (d *decompressor) readAt(ctx context.Context, p []byte, offset int64) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	inOrder := offset == d.lastEnd && offset > 0
	d.lastEnd = offset + int64(len(p))
	if !inOrder {
		return d.decode(ctx, p, offset)
	}
	for len(p) > 0 {
		if chunk := int(offset / block.ChunkSize); d.current == nil || d.current.index != chunk {
			d.advanceTo(chunk)
		}
		if d.current.err != nil { // try again, for just these bytes and with the caller's context
			d.discardChunks()
			return d.decode(ctx, p, offset)
		}
		n := copy(p, d.current.buffer[offset%block.ChunkSize:])
		p, offset = p[n:], offset+int64(n)
	}
	return nil
}

func (d *decompressor) decode(ctx context.Context, p []byte, offset int64) error {
	decoder := <-d.idle
	defer func() { d.idle <- decoder }()
	return decoder.readAt(ctx, p, offset)
}

// advanceTo makes a chunk the current one, and keeps the decoders busy beyond it. It needs d.mu.
func (d *decompressor) advanceTo(chunk int) {
	if len(d.ahead) > 0 && d.ahead[0].index != chunk {
		d.discardChunks()
	}
	for next := chunk + len(d.ahead); next <= chunk+decoders && next < block.Chunks(d.length); next++ {
		c := &decodedChunk{index: next, buffer: block.NewBuffer(), done: make(chan struct{})}
		d.ahead = append(d.ahead, c)
		go func() {
			defer close(c.done)
			offset, length := block.ChunkSpan(d.length, c.index)
			c.err = d.decode(context.Background(), c.buffer[:length], offset)
		}()
	}
	d.current.free()
	d.current, d.ahead = d.ahead[0], d.ahead[1:]
	<-d.current.done
}

func (d *decompressor) discardChunks() {
	for _, c := range append(d.ahead, d.current) {
		c.free()
	}
	d.current, d.ahead = nil, nil
}

// free waits for the chunk's decoder. It does nothing to a nil chunk.
func (c *decodedChunk) free() {
	if c != nil {
		<-c.done
		c.buffer.Free()
	}
}

func (d *decompressor) place() activity.Place { return d.stored.place() }

func (d *decompressor) close() {
	d.discardChunks()
	d.stored.close()
}

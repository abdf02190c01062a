package node

import (
	"context"
	"sync"

	"github.com/blockfs/blockfs/internal/block"
)

// decoders is how many chunks of a compressed version are decoded at once.
const decoders = 2

// unpacked is a compressed version as a reader sees it. For one who goes in
// order, it decodes the next chunks meanwhile.
type unpacked struct {
	stored bytesAt
	length int64
	idle   chan *unpacker

	mu      sync.Mutex
	end     int64 // of the last read
	current *decoded
	coming  []*decoded // in order
}

type decoded struct {
	chunk  int
	buffer *block.Buffer
	done   chan struct{}
	err    error
}

func unpack(stored bytesAt, v block.Version) *unpacked {
	u := &unpacked{stored: stored, length: v.Unpacked, idle: make(chan *unpacker, decoders)}
	for range decoders {
		u.idle <- &unpacker{stored: storedBytes{bytesAt: stored}, size: v.Size}
	}
	return u
}

func (u *unpacked) readAt(ctx context.Context, p []byte, offset int64) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	inOrder := offset == u.end && offset > 0
	if u.end = offset + int64(len(p)); !inOrder {
		return u.decode(ctx, p, offset)
	}
	for len(p) > 0 {
		if chunk := int(offset / block.ChunkSize); u.current == nil || u.current.chunk != chunk {
			u.advance(chunk)
		}
		if u.current.err != nil {
			u.discard()
			return u.decode(ctx, p, offset)
		}
		n := copy(p, u.current.buffer[offset%block.ChunkSize:])
		p, offset = p[n:], offset+int64(n)
	}
	return nil
}

func (u *unpacked) decode(ctx context.Context, p []byte, offset int64) error {
	decoder := <-u.idle
	defer func() { u.idle <- decoder }()
	return decoder.readAt(ctx, p, offset)
}

// advance makes a chunk the current one, and keeps the decoders busy beyond it.
func (u *unpacked) advance(chunk int) {
	if len(u.coming) > 0 && u.coming[0].chunk != chunk {
		u.discard()
	}
	for next := chunk + len(u.coming); next <= chunk+decoders && next < block.Chunks(u.length); next++ {
		d := &decoded{chunk: next, buffer: block.NewBuffer(), done: make(chan struct{})}
		u.coming = append(u.coming, d)
		go func() {
			defer close(d.done)
			offset, length := block.ChunkSpan(u.length, d.chunk)
			d.err = u.decode(context.Background(), d.buffer[:length], offset)
		}()
	}
	u.current.free()
	u.current, u.coming = u.coming[0], u.coming[1:]
	<-u.current.done
}

func (u *unpacked) discard() {
	for _, d := range append(u.coming, u.current) {
		d.free()
	}
	u.current, u.coming = nil, nil
}

func (d *decoded) free() {
	if d != nil {
		<-d.done
		d.buffer.Free()
	}
}

func (u *unpacked) close() {
	u.discard()
	u.stored.close()
}

package block

import (
	"io"
	"sync"
)

// Buffer holds one chunk.
type Buffer [ChunkSize]byte

var buffers = sync.Pool{New: func() any { return new(Buffer) }}

// NewBuffer returns a buffer with arbitrary contents. Free it after use.
func NewBuffer() *Buffer { return buffers.Get().(*Buffer) }

// Free gives the buffer up for reuse.
func (b *Buffer) Free() { buffers.Put(b) }

// CopyChunks is io.Copy a chunk at a time, since each read of a mount may be a
// trip to its node.
func CopyChunks(to io.Writer, from io.Reader) error {
	buffer := NewBuffer()
	defer buffer.Free()
	_, err := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, buffer[:])
	return err
}

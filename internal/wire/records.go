package wire

import (
	"bufio"
	"net"
	"sync"
)

// bulkSize is how much of a large payload one system call moves. It fits a core's cache.
const bulkSize = 256 << 10

var (
	bulkWriters = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, bulkSize) }}
	bulkReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, bulkSize) }}
)

// recordBuffer is a socket as TLS sees it. crypto/tls makes about one system call for each
// record of 16 KiB, and those cost more than the encryption. So while a large payload passes,
// its records go through a large buffer, which an idle connection does not keep.
type recordBuffer struct {
	net.Conn
	out *bufio.Writer // nil except between beginWrites and endWrites

	in        *bufio.Reader // nil unless it has bytes, or readsBulk is set
	readsBulk bool
}

func (b *recordBuffer) beginWrites() {
	b.out = bulkWriters.Get().(*bufio.Writer)
	b.out.Reset(b.Conn)
}

func (b *recordBuffer) Write(p []byte) (int, error) {
	if b.out == nil {
		return b.Conn.Write(p)
	}
	return b.out.Write(p)
}

// endWrites sends what has been buffered.
func (b *recordBuffer) endWrites() error {
	err := b.out.Flush()
	bulkWriters.Put(b.out)
	b.out = nil
	return err
}

func (b *recordBuffer) beginReads() {
	if b.readsBulk = true; b.in == nil {
		b.in = bulkReaders.Get().(*bufio.Reader)
		b.in.Reset(b.Conn)
	}
}

func (b *recordBuffer) Read(p []byte) (int, error) {
	if b.in == nil {
		return b.Conn.Read(p)
	}
	defer b.freeIfDrained()
	return b.in.Read(p)
}

// endReads leaves what has been read ahead for later reads.
func (b *recordBuffer) endReads() {
	b.readsBulk = false
	b.freeIfDrained()
}

func (b *recordBuffer) freeIfDrained() {
	if !b.readsBulk && b.in.Buffered() == 0 {
		bulkReaders.Put(b.in)
		b.in = nil
	}
}

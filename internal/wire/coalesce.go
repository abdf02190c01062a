package wire

import (
	"bufio"
	"net"
	"sync"
)

// coalesceSize is what is encrypted and sent at a time. It fits a core's cache.
const coalesceSize = 256 << 10

var coalesceBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, coalesceSize) }}

// writeCoalescer joins the writes between begin and end into larger ones. crypto/tls makes
// one write for each record of 16 KiB, and those system calls cost more than the
// encryption.
type writeCoalescer struct {
	net.Conn
	buffer *bufio.Writer // nil except between begin and end
}

func (g *writeCoalescer) begin() {
	g.buffer = coalesceBuffers.Get().(*bufio.Writer)
	g.buffer.Reset(g.Conn)
}

func (g *writeCoalescer) Write(p []byte) (int, error) {
	if g.buffer == nil {
		return g.Conn.Write(p)
	}
	return g.buffer.Write(p)
}

// end sends what has been buffered.
func (g *writeCoalescer) end() error {
	err := g.buffer.Flush()
	coalesceBuffers.Put(g.buffer)
	g.buffer = nil
	return err
}

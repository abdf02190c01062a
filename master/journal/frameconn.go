package journal

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
)

const (
	lengthSize = 4
	// maxKeptFrame bounds the memory that a frameConn keeps between frames, in each direction.
	maxKeptFrame = 64 << 10
)

// frameConn carries Raft's messages, each as its length, big-endian, and then its protobuf. One
// goroutine may send while another receives.
type frameConn struct {
	conn           net.Conn
	in             *bufio.Reader
	sent, received []byte
}

func newFrameConn(conn net.Conn) *frameConn { return &frameConn{conn: conn, in: bufio.NewReader(conn)} }

// resize returns a buffer of a size, and keeps it for the next frame if it is small.
func resize(kept *[]byte, size int) []byte {
	buffer := slices.Grow((*kept)[:0], size)[:size]
	if size <= maxKeptFrame {
		*kept = buffer
	}
	return buffer
}

func (c *frameConn) send(m *raftpb.Message) error {
	size := m.Size()
	frame := resize(&c.sent, lengthSize+size)
	binary.BigEndian.PutUint32(frame, uint32(size))
	if _, err := m.MarshalToSizedBuffer(frame[lengthSize:]); err != nil {
		return err
	}
	_, err := c.conn.Write(frame)
	return err
}

// await reports whether the start of a frame comes in time.
func (c *frameConn) await(timeout time.Duration) bool {
	_ = c.conn.SetReadDeadline(time.Now().Add(timeout)) // fails only if the read will
	_, err := c.in.Peek(lengthSize)
	_ = c.conn.SetReadDeadline(time.Time{})
	return err == nil
}

// receive returns the next message for a journal, which must be of a type.
func (c *frameConn) receive(to ID, kind raftpb.MessageType) (none raftpb.Message, _ error) {
	length := resize(&c.received, lengthSize)
	if _, err := io.ReadFull(c.in, length); err != nil {
		return none, err
	}
	size := binary.BigEndian.Uint32(length)
	if size > wire.MaxFrame {
		return none, block.ErrTooLarge.Errorf("a message of %d bytes from another master exceeds the limit of %d", size, wire.MaxFrame)
	}
	body := resize(&c.received, int(size))
	if _, err := io.ReadFull(c.in, body); err != nil {
		return none, err
	}
	return decodeMessage(body, to, kind)
}

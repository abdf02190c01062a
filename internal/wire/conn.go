package wire

import (
	"io"
	"net"
	"sync/atomic"
	"time"
)

// Conn is one conversation: frames, each perhaps followed by a raw payload. Only
// one goroutine may use it, though any may Close it. After a transport failure
// every operation returns that failure.
type Conn struct {
	link     *link
	pool     *pool // nil on the server's side
	half     half
	timeout  time.Duration
	err      error
	badFrame error       // why a frame from the other side was refused; hangUp sends it back
	ended    atomic.Bool // once it is set, the link may carry another conversation
}

// half is the direction that a Conn is limited to, if it has been split.
type half int

const (
	whole half = iota
	sending
	receiving
)

// split lets one goroutine send while another receives. From now on c only sends, and must
// flush for itself. The Conn that split returns only receives. Neither may be released.
func (c *Conn) split() (receiver *Conn) {
	c.half = sending
	c.link.tcp.NeverBlock() // the receiver's thread should go on to run whoever it wakes
	return &Conn{link: c.link, half: receiving, timeout: c.timeout}
}

// SetTimeout gives each later operation d to finish. With 0 there is no limit,
// though TCP keep-alive still finds a dead peer.
func (c *Conn) SetTimeout(d time.Duration) { c.timeout = d }

// begin starts an operation, and sets its deadline.
func (c *Conn) begin() error {
	if c.err != nil {
		return c.err
	}
	if c.ended.Load() {
		return c.check(net.ErrClosed)
	}
	var deadline time.Time
	if c.timeout != 0 {
		deadline = time.Now().Add(c.timeout)
	}
	switch c.half {
	case sending:
		return c.check(c.link.tcp.SetWriteDeadline(deadline))
	case receiving:
		return c.check(c.link.tcp.SetReadDeadline(deadline))
	default:
		return c.check(c.link.tcp.SetDeadline(deadline))
	}
}

// check records err, unless it is nil, as a transport failure.
func (c *Conn) check(err error) error {
	if err != nil {
		c.err = unreachable(c.link.peer, err)
	}
	return c.err
}

// reject is check for a frame that is refused. The other side will be told why.
func (c *Conn) reject(fault error) error {
	c.badFrame = fault
	return c.check(fault)
}

// Write buffers raw payload.
func (c *Conn) Write(p []byte) (int, error) {
	if err := c.begin(); err != nil {
		return 0, err
	}
	n, err := c.link.out.Write(p)
	return n, c.check(err)
}

// Flush sends what is buffered.
func (c *Conn) Flush() error {
	if err := c.begin(); err != nil || c.half == receiving {
		return err
	}
	return c.check(c.link.out.Flush())
}

// ReadFull flushes, then fills p with raw payload.
func (c *Conn) ReadFull(p []byte) error {
	if err := c.Flush(); err != nil {
		return err
	}
	if len(p) >= bulkSize && !c.link.plain() {
		c.link.records.beginReads()
		defer c.link.records.endReads()
	}
	_, err := io.ReadFull(c.link.in, p)
	return c.check(err)
}

// Release ends a conversation begun by Open, once everything that the other
// side sends has been read. It flushes, and keeps the connection for reuse
// unless it has failed.
func (c *Conn) Release() {
	if c.Flush() != nil {
		c.Close()
	} else if !c.ended.Swap(true) {
		c.pool.put(c.link)
	}
	c.link.tcp.WakePoller()
}

// Close abandons the conversation, and interrupts an operation under way in
// another goroutine. After Release it does nothing.
func (c *Conn) Close() error {
	if c.ended.Swap(true) {
		return nil
	}
	return c.link.Close()
}

// Package socket is a TCP connection that is cheap to wait on while it is busy.
//
// A goroutine that waits for a net.TCPConn goes through the runtime's poller. In a process
// that also blocks in system calls, as a node does on /dev/fuse, each such wait wakes
// several threads. A blocking read wakes one, but keeps a thread and a processor. So a
// Conn blocks only while its reads have been quick and Threads has one to spare, and
// otherwise uses the poller. One blocking read at a time busy-polls before it sleeps.
//
// The poller is woken for every descriptor that it knows, whether or not a goroutine waits
// there, and lets go of one only when it is closed. So a Conn changes modes by replacing
// its descriptor with a duplicate. An operation that finds its descriptor replaced goes on
// with the new one.
package socket

import (
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/busypoll"
)

const (
	// maxBlock bounds a blocking read, but for the kernel's rounding up to its next tick.
	// After this long the runtime would take the thread's processor away.
	maxBlock = 10 * time.Millisecond
	// minQuickReads is how many reads in a row must take less than maxBlock before one
	// blocks. It keeps a connection from changing modes at every read.
	minQuickReads = 8
	// yieldInterval is how often a reader that blocks passes through the scheduler. The runtime's
	// monitor takes the processor from a goroutine that has not for 10 ms, and then wakes some
	// sixty times in the next few milliseconds.
	yieldInterval = 4 * time.Millisecond
)

// errUsePoller is the result of an operation that cannot be done in blocking mode.
var errUsePoller = errors.New("the operation must wait in the poller")

// Conn is a net.Conn. One goroutine may read it while another writes it. A deadline that is
// set during a read may take maxBlock to be noticed.
type Conn struct {
	threads       *Threads
	local, remote net.Addr

	// These belong to the reader.
	quickReads     int
	neverBlocks    bool
	neverBusyPolls bool
	yielded        time.Time

	mu                          sync.Mutex
	current                     *descriptor
	readDeadline, writeDeadline time.Time
	closed                      bool
}

// New takes a connection over.
func New(tcp *net.TCPConn, threads *Threads) *Conn {
	return &Conn{threads: threads, local: tcp.LocalAddr(), remote: tcp.RemoteAddr(), current: newDescriptor(tcp, polled)}
}

// NeverBlock has all later reads wait in the poller. Only the reader may call it.
func (c *Conn) NeverBlock() { c.neverBlocks, c.quickReads = true, 0 }

// NeverBusyPoll has blocking reads sleep at once. Only the reader may call it.
func (c *Conn) NeverBusyPoll() { c.neverBusyPolls = true }

func (c *Conn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	if c.quickReads == minQuickReads {
		if n, err := c.readBlocking(p); !errors.Is(err, errUsePoller) {
			return n, err
		}
		c.quickReads = 0
	}
	start := time.Now()
	n, err := c.readPolled(p)
	if c.quickReads++; c.neverBlocks || time.Since(start) > maxBlock {
		c.quickReads = 0
	}
	return n, err
}

func (c *Conn) readBlocking(p []byte) (n int, err error) {
	if !c.threads.acquire() {
		return 0, errUsePoller
	}
	defer c.threads.release()
	if time.Since(c.yielded) > yieldInterval {
		c.yielded = time.Now()
		runtime.Gosched()
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		if c.isReadDueWithin(2 * maxBlock) {
			return 0, errUsePoller
		}
		d, failure := c.switchTo(blocking)
		if failure != nil {
			return 0, errUsePoller
		}
		c.WakePoller()
		n, err = d.receive(p, c.busyPoller())
	}
	if n == 0 && err == nil {
		return 0, c.explain(io.EOF)
	}
	return n, err
}

func (c *Conn) busyPoller() *busypoll.Poller {
	if c.neverBusyPolls {
		return nil
	}
	return c.threads.busyPoller.Load()
}

func (c *Conn) readPolled(p []byte) (n int, err error) {
	err = c.whilePolled(func(d *descriptor) (err error) {
		n, err = d.file.Read(p)
		return err
	})
	return n, err
}

func (c *Conn) Write(p []byte) (sent int, err error) {
	if d := c.blockingWriter(); d != nil {
		if sent, err = d.sendWithoutWaiting(p); !errors.Is(err, errUsePoller) {
			return sent, err
		}
	}
	err = c.whilePolled(func(d *descriptor) error {
		n, err := d.file.Write(p[sent:])
		sent += n
		return err
	})
	return sent, err
}

// WriteRaw calls write with the socket's descriptor, which does not block, and again
// whenever that can take more, until write reports that it is done.
func (c *Conn) WriteRaw(write func(fd uintptr) (done bool)) error {
	return c.whilePolled(func(d *descriptor) error { return d.raw.Write(write) })
}

// WakePoller makes sure that some thread polls the network, for a caller that may go on to
// block in a system call. The runtime would otherwise not poll again for 10 ms.
func (c *Conn) WakePoller() { c.threads.wakePoller() }

// Control calls f with the socket's descriptor. f must not block, nor call the Conn.
func (c *Conn) Control(f func(fd uintptr)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current.raw.Control(f)
}

// whilePolled runs an operation that may wait in the poller. If that fails and its
// descriptor has been replaced meanwhile, it runs it again.
func (c *Conn) whilePolled(operation func(*descriptor) error) error {
	defer c.threads.notePolled()
	for {
		d, err := c.switchTo(polled)
		if err != nil {
			return err
		}
		if err = operation(d); err == nil {
			return nil
		} else if c.isCurrent(d) {
			return c.explain(err)
		}
	}
}

func (c *Conn) isCurrent(d *descriptor) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current == d
}

// explain returns an operation's error as a net.Conn would.
func (c *Conn) explain(err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return net.ErrClosed
	} else if ofFile, ok := errors.AsType[*os.PathError](err); ok {
		return ofFile.Err
	}
	return err
}

// switchTo returns the connection's descriptor, once that is in the given mode.
func (c *Conn) switchTo(m mode) (*descriptor, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, net.ErrClosed
	} else if c.current.mode == m {
		return c.current, nil
	}
	next, err := c.current.replace(m)
	if err != nil {
		return nil, err
	}
	if c.current = next; m == blocking {
		return next, nil
	}
	return next, errors.Join(next.file.SetReadDeadline(c.readDeadline), next.file.SetWriteDeadline(c.writeDeadline))
}

// blockingWriter returns the descriptor if it is in blocking mode, and may still be written.
func (c *Conn) blockingWriter() *descriptor {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current.mode != blocking || isDueWithin(c.writeDeadline, 0) {
		return nil
	}
	return c.current
}

func (c *Conn) isReadDueWithin(d time.Duration) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return isDueWithin(c.readDeadline, d)
}

func isDueWithin(deadline time.Time, d time.Duration) bool {
	return !deadline.IsZero() && time.Until(deadline) <= d
}

// SetDeadline implements net.Conn.
func (c *Conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// SetReadDeadline implements net.Conn.
func (c *Conn) SetReadDeadline(t time.Time) error {
	return c.setDeadline(&c.readDeadline, file.SetReadDeadline, t)
}

// SetWriteDeadline implements net.Conn.
func (c *Conn) SetWriteDeadline(t time.Time) error {
	return c.setDeadline(&c.writeDeadline, file.SetWriteDeadline, t)
}

func (c *Conn) setDeadline(field *time.Time, tellPoller func(file, time.Time) error, t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return net.ErrClosed
	}
	if *field = t; c.current.mode == blocking {
		return nil
	}
	return tellPoller(c.current.file, t)
}

// LocalAddr implements net.Conn.
func (c *Conn) LocalAddr() net.Addr { return c.local }

// RemoteAddr implements net.Conn.
func (c *Conn) RemoteAddr() net.Addr { return c.remote }

// Close interrupts the operations that are under way.
func (c *Conn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return net.ErrClosed
	}
	c.closed = true
	return c.current.close()
}

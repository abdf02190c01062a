package socket

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/busypoll"
)

// mode is how a descriptor's users wait.
type mode int

const (
	polled   mode = iota // in the runtime's poller, which also keeps the deadlines
	blocking             // in read(2), for at most maxBlock; a write never waits
)

// file is a *net.TCPConn or an *os.File. Both keep their descriptor open for as long as
// an operation uses it.
type file interface {
	io.ReadWriteCloser
	syscall.Conn
	SetReadDeadline(time.Time) error
	SetWriteDeadline(time.Time) error
}

// descriptor is one file descriptor of a socket. It never changes its mode.
type descriptor struct {
	file file
	raw  syscall.RawConn
	mode mode
}

func newDescriptor(f file, m mode) *descriptor {
	raw, _ := f.SyscallConn() // fails only for a nil file
	return &descriptor{file: f, raw: raw, mode: m}
}

// replace closes the descriptor, and returns a duplicate in another mode. If it fails,
// nothing has changed.
func (d *descriptor) replace(m mode) (*descriptor, error) {
	fd, err := d.call(func(fd int) (int, error) {
		if m == blocking {
			if err := unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO, new(unix.NsecToTimeval(int64(maxBlock)))); err != nil {
				return 0, err
			}
		}
		return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	})
	if err != nil {
		return nil, err
	}
	// The two share O_NONBLOCK, so it changes only after Close, which waits for the
	// operations of a polled descriptor. os.NewFile gives the poller a descriptor that has it.
	d.file.Close()
	_ = unix.SetNonblock(fd, m == polled) // fails only for a bad descriptor
	return newDescriptor(os.NewFile(uintptr(fd), "socket"), m), nil
}

// receive reads a descriptor in blocking mode. The busy poller may be nil.
func (d *descriptor) receive(p []byte, busy *busypoll.Poller) (int, error) {
	return d.call(func(fd int) (int, error) {
		if busy != nil {
			busy.Await(fd)
		}
		return unix.Read(fd, p)
	})
}

// sendWithoutWaiting writes a descriptor in blocking mode, as far as the socket has room.
func (d *descriptor) sendWithoutWaiting(p []byte) (int, error) {
	n, err := d.call(func(fd int) (int, error) {
		return unix.SendmsgN(fd, p, nil, nil, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
	})
	if err == nil && n < len(p) {
		err = errUsePoller
	}
	return n, err
}

// call makes a system call. It returns errUsePoller if that would have had to wait longer,
// or if the descriptor is closed.
func (d *descriptor) call(f func(fd int) (int, error)) (n int, err error) {
	closed := d.raw.Control(func(fd uintptr) { n, err = f(int(fd)) })
	if closed != nil || errors.Is(err, unix.EAGAIN) {
		return 0, errUsePoller
	}
	return max(n, 0), err
}

// close also ends a blocking read, which closing the descriptor alone would not.
func (d *descriptor) close() error {
	if d.mode == blocking {
		_, _ = d.call(func(fd int) (int, error) { return 0, unix.Shutdown(fd, unix.SHUT_RD) })
	}
	return d.file.Close()
}

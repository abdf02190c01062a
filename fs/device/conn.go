// Package device talks to the kernel through the FUSE device. It reads the requests of one
// mount and hands them to a filesystem, and it sends that filesystem's notifications.
//
// go-fuse decodes the requests and encodes the replies. Its own server is not used, because
// that sleeps between requests, and to wake a thread on another processor takes longer than
// to answer most of them. The threads here poll the device for a moment first: see workers.go.
//
// No lock in the package is held with another, or during a call to the kernel or the filesystem.
package device

import (
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"unsafe"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// Conn is an open FUSE device that has been mounted.
type Conn struct {
	file *os.File
	raw  syscall.RawConn

	goneOnce sync.Once
	gone     chan struct{} // closed once a read has found that the mount has gone

	roundTrips roundTrips
}

// NewConn takes over a descriptor of the device.
func NewConn(fd int) *Conn {
	c := &Conn{file: os.NewFile(uintptr(fd), "/dev/fuse"), gone: make(chan struct{})}
	c.raw, _ = c.file.SyscallConn() // fails only for a nil file
	return c
}

// Close makes every later call fail. If the filesystem is still mounted, it is dead from then on.
func (c *Conn) Close() error { return c.file.Close() }

// control makes a call with the descriptor, which Close cannot take away meanwhile.
func (c *Conn) control(call func(fd int) error) (err error) {
	if c.raw.Control(func(fd uintptr) { err = call(int(fd)) }) != nil {
		return unix.ENODEV
	}
	return err
}

// read waits for a request. It returns io.EOF once the mount has gone.
func (c *Conn) read(buffer []byte) (n int, _ error) {
	for {
		err := c.control(func(fd int) (err error) {
			n, err = unix.Read(fd, buffer)
			return err
		})
		switch {
		case err == nil && n > 0:
			return n, nil
		case errors.Is(err, unix.EINTR), errors.Is(err, unix.ENOENT): // ENOENT is for a request that has been withdrawn
			continue
		case err == nil, errors.Is(err, unix.ENODEV):
			c.goneOnce.Do(func() { close(c.gone) })
			return 0, io.EOF
		}
		return 0, err
	}
}

// write sends one message, in parts.
func (c *Conn) write(parts ...[]byte) error {
	return c.control(func(fd int) error {
		for {
			if _, err := unix.Writev(fd, parts); !errors.Is(err, unix.EINTR) {
				return err
			}
		}
	})
}

// send puts a header before the two parts of a message.
func (c *Conn) send(header fuse.OutHeader, fixed, data []byte) error {
	header.Length = uint32(len(bytesOf(&header)) + len(fixed) + len(data))
	return c.write(bytesOf(&header), fixed, data)
}

// bytesOf returns the memory of one of the protocol's structures.
func bytesOf[T any](structure *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(structure)), unsafe.Sizeof(*structure))
}

// decode returns the structure that a message starts with.
func decode[T fuse.InHeader | fuse.OutHeader](message []byte) (structure T) {
	copy(bytesOf(&structure), message)
	return structure
}

// The device's ioctls, from linux/fuse.h.
const (
	ioctlBackingOpen  = 0x4010e501
	ioctlBackingClose = 0x4004e502
)

// RegisterBacking gives the kernel a file to serve inodes from, and returns the id by which
// the reply to an open can name it.
func (c *Conn) RegisterBacking(file *os.File) (id int32, _ error) {
	backing := fuse.BackingMap{Fd: int32(file.Fd())}
	err := c.control(func(fd int) error {
		result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), ioctlBackingOpen, uintptr(unsafe.Pointer(&backing)))
		if errno != 0 {
			return errno
		}
		id = int32(result)
		return nil
	})
	return id, err
}

// UnregisterBacking ends an id. The files that have been opened with it stay open.
func (c *Conn) UnregisterBacking(id int32) error {
	return c.control(func(fd int) error { return unix.IoctlSetPointerInt(fd, ioctlBackingClose, int(id)) })
}

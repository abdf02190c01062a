// Package control is how a command talks to its node: by ioctl on a file or
// directory that it has open in the mount. So it needs no address or secret, it
// acts with its caller's rights, and what it holds is given back when it ends.
//
// The package has the commands, their encoding and the caller's end; package fs/ioctl
// is the node's end. It has no state.
package control

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/codec"
)

const (
	// PageSize is the size of an ioctl's buffer. A request is its length and then its
	// encoding, in one page. The reply comes in pages, and ends with one that is not full.
	PageSize = 8 << 10
	// More asks for the next page of a reply.
	More Number = 0

	// protocol is the type byte of the ioctls, and must change when their meaning does.
	protocol = 0xb1
	base     = 3<<30 | PageSize<<16 | protocol<<8 // _IOWR
)

// Number tells one command from another.
type Number uint8

// Ioctl returns the request code of a command's ioctl.
func (n Number) Ioctl() uint32 { return base | uint32(n) }

// NumberOf returns the command that an ioctl is, if it is one.
func NumberOf(ioctl uint32) (Number, bool) { return Number(ioctl), ioctl&^0xff == base }

// Command gives a command's number the types of its request and its reply.
type Command[Req, Rep any] struct{ Number Number }

type reply[Rep any] struct {
	Value Rep
	Err   *block.Error
}

// Call runs the command on an open file or directory.
func (c Command[Req, Rep]) Call(on *os.File, req Req) (Rep, error) {
	for {
		answer, err := c.call(on, req)
		switch {
		case err != nil:
			return answer.Value, err
		case answer.Err == nil:
			return answer.Value, nil
		case answer.Err.Kind != block.ErrInterrupted: // a call that a signal has interrupted is made again
			return answer.Value, fmt.Errorf("%q: %w", on.Name(), answer.Err)
		}
	}
}

func (c Command[Req, Rep]) call(on *os.File, req Req) (answer reply[Rep], err error) {
	body, err := codec.Marshal(req)
	if err != nil {
		return answer, err
	}
	page := new([PageSize]byte)
	if request := append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...); copy(page[:], request) < len(request) {
		return answer, block.ErrTooLarge.Errorf("a request can take at most %d bytes", PageSize)
	}
	var encoded []byte
	for number := c.Number; ; number = More {
		n, _, errno := unix.Syscall(unix.SYS_IOCTL, on.Fd(), uintptr(number.Ioctl()), uintptr(unsafe.Pointer(page)))
		if errno == unix.EINTR {
			return reply[Rep]{Err: &block.Error{Kind: block.ErrInterrupted}}, nil
		} else if errno != 0 {
			return answer, Explain(on.Name(), errno)
		}
		encoded = append(encoded, page[:n]...)
		if n < PageSize {
			return codec.Unmarshal[reply[Rep]](encoded)
		}
	}
}

// Serve decodes a request from a page, and returns the whole encoded reply.
func (Command[Req, Rep]) Serve(page []byte, handle func(Req) (Rep, error)) ([]byte, error) {
	const lengthSize = 4
	if len(page) < lengthSize || int(binary.BigEndian.Uint32(page)) > len(page)-lengthSize {
		return nil, block.ErrInvalid
	}
	req, err := codec.Unmarshal[Req](page[lengthSize:][:binary.BigEndian.Uint32(page)])
	if err != nil {
		return nil, block.ErrInvalid.Errorf("%v", err)
	}
	var answer reply[Rep]
	if answer.Value, err = handle(req); err != nil {
		answer.Err = block.Portable(err)
	}
	return codec.Marshal(answer)
}

// IsDeadMount reports whether an error is the kernel's for a mount whose node has
// ended: ECONNABORTED for a request that was under way, and ENOTCONN for a later one.
func IsDeadMount(err error) bool {
	return errors.Is(err, unix.ENOTCONN) || errors.Is(err, unix.ECONNABORTED)
}

// Explain says what an error from a path means for a command.
func Explain(path string, err error) error {
	errno, ok := errors.AsType[unix.Errno](err)
	switch {
	case !ok:
		return err
	case errno == unix.ENOTTY:
		return fmt.Errorf("%q is not in a blockfs mount, or its node runs another version", path)
	case IsDeadMount(errno):
		return fmt.Errorf("%q: the node behind this mount is not running: mount it again", path)
	case errno == unix.EIO:
		return fmt.Errorf("%q: %w: the node cannot reach its master, or a good copy; blockfs status shows the cause", path, errno)
	}
	return fmt.Errorf("%q: %w", path, errno)
}

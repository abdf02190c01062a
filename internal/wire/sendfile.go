package wire

import (
	"cmp"
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
)

// maxSendfile bounds one sendfile call, so that its count fits an int.
const maxSendfile = 1 << 30

// SendFile sends n bytes of a file as raw payload. It leaves the file's own offset alone,
// so transfers can share a file. A file that is short or unreadable is block.ErrIO, and
// fails the Conn, because the other side is waiting for n bytes.
func (c *Conn) SendFile(f *os.File, offset, n int64) error {
	if err := c.begin(); err != nil {
		return err
	}
	if offset < 0 || n < 0 {
		return block.ErrInvalid.Errorf("cannot send %d bytes at offset %d of %s", n, offset, f.Name())
	}
	out, end := c.link.out, offset+n
	if n <= int64(out.Available()) {
		return c.copyFile(f, offset, end, out.AvailableBuffer()[:n])
	}
	if c.link.plain() {
		if err := c.check(out.Flush()); err != nil {
			return err
		}
		offset = c.link.sendfile(f, offset, end)
		if offset == end {
			return nil
		}
	}
	buffer := block.NewBuffer()
	defer buffer.Free()
	c.link.records.beginWrites()
	err := c.copyFile(f, offset, end, buffer[:bulkSize])
	return cmp.Or(err, c.check(c.link.records.endWrites()))
}

func (c *Conn) copyFile(f *os.File, offset, end int64, buffer []byte) error {
	for offset < end {
		piece := buffer[:min(int64(len(buffer)), end-offset)]
		if n, err := f.ReadAt(piece, offset); err != nil {
			c.err = block.ErrIO.Errorf("read %s at offset %d: %v", f.Name(), offset+int64(n), err)
			return c.err
		}
		if _, err := c.link.out.Write(piece); err != nil {
			return c.check(err)
		}
		offset += int64(len(piece))
	}
	return nil
}

// sendfile has the kernel send a range of a file, and returns the offset that it
// reached. It drops errors, which do not say whether the file or the socket is at
// fault: the caller copies the rest by hand, and finds out.
func (l *link) sendfile(f *os.File, offset, end int64) int64 {
	file, err := f.SyscallConn()
	if err != nil {
		return offset
	}
	_ = file.Control(func(from uintptr) {
		_ = l.tcp.WriteRaw(func(to uintptr) (done bool) {
			for offset < end {
				n, err := unix.Sendfile(int(to), int(from), &offset, int(min(end-offset, maxSendfile)))
				if n <= 0 {
					return !errors.Is(err, unix.EAGAIN)
				}
			}
			return true
		})
	})
	return offset
}

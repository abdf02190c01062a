package wire

import "golang.org/x/sys/unix"

// Delivered returns how many bytes the other end of the connection has acknowledged, or 0
// if that is not known. It tells a slow link from a dead one, which a write cannot: that
// returns as soon as the bytes are in the socket's buffer. Any goroutine may call it.
func (c *Conn) Delivered() (bytes uint64) { return c.link.Delivered() }

func (l *link) Delivered() (bytes uint64) {
	_ = l.tcp.Control(func(fd uintptr) {
		if info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
			bytes = info.Bytes_acked
		}
	})
	return bytes
}

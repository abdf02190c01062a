package wire

import (
	"net"

	"golang.org/x/sys/unix"
)

// Delivered returns how many bytes the other end of a connection from Dial has
// acknowledged, or 0 if that is not known. It tells a slow link from a dead one. A write
// cannot, because it returns as soon as the bytes are in the socket's buffer.
func Delivered(conn net.Conn) (bytes uint64) {
	l, ok := conn.(*link)
	if !ok {
		return 0
	}
	if socket, err := l.tcp.SyscallConn(); err == nil {
		_ = socket.Control(func(fd uintptr) {
			if info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
				bytes = info.Bytes_acked
			}
		})
	}
	return bytes
}

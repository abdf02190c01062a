package wire

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/wire/socket"
)

const (
	bufferSize      = 16 << 10
	keepAlivePeriod = 5 * time.Second
	keepAliveProbes = 3
)

var keepAlive = net.KeepAliveConfig{Enable: true, Idle: keepAlivePeriod, Interval: keepAlivePeriod, Count: keepAliveProbes}

// link is one TCP connection. It carries one conversation after another.
type link struct {
	net.Conn // tcp, or TLS over it
	tcp      *socket.Conn
	records  recordBuffer // tcp, as TLS sees it
	peer     string       // the address dialed, or else the one it came from

	in       *bufio.Reader
	out      *bufio.Writer
	encoding bytes.Buffer // here to save an allocation a frame

	frameBytes *quota // set once an inbound link is admitted

	closing sync.Once
	onClose func()
}

func newLink(conn *net.TCPConn, peer string, threads *socket.Threads) *link {
	socket.AvoidPacing(conn)
	tcp := socket.New(conn, threads)
	return &link{Conn: tcp, tcp: tcp, records: recordBuffer{Conn: tcp}, peer: peer, onClose: func() {}}
}

func dialLink(ctx context.Context, addr string, threads *socket.Threads) (*link, error) {
	dialer := net.Dialer{KeepAliveConfig: keepAlive}
	conn, err := dialer.DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, unreachable(addr, err)
	}
	return newLink(conn.(*net.TCPConn), addr, threads), nil
}

// switchTo moves the link into TLS, or out of it.
func (l *link) switchTo(conn net.Conn) {
	l.Conn = conn
	l.in = bufio.NewReaderSize(conn, bufferSize)
	l.out = bufio.NewWriterSize(conn, bufferSize)
}

func (l *link) host() netip.Addr { return addrPort(l.tcp.RemoteAddr()).Addr() }

func (l *link) plain() bool { return l.Conn == l.tcp }

// closeIfCanceled runs f, and cuts the connection if ctx ends first.
func (l *link) closeIfCanceled(ctx context.Context, f func() error) error {
	stop := context.AfterFunc(ctx, func() { l.Close() })
	err := f()
	if !stop() {
		return unreachable(l.peer, errNoHandshake)
	}
	return err
}

// isIdle reports whether the link is open with nothing to read, as it must be
// between conversations.
func (l *link) isIdle() bool {
	if l.in.Buffered() > 0 || l.records.in != nil {
		return false
	}
	var peeked error
	err := l.tcp.Control(func(fd uintptr) {
		var one [1]byte
		_, _, peeked = unix.Recvfrom(int(fd), one[:], unix.MSG_PEEK|unix.MSG_DONTWAIT)
	})
	return err == nil && errors.Is(peeked, unix.EAGAIN)
}

// Close skips TLS's closing message, which can block. Frames have lengths, so a
// truncation shows without it.
func (l *link) Close() (err error) {
	l.closing.Do(func() {
		err = l.tcp.Close()
		l.onClose()
	})
	return err
}

package main

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/test/harness"
)

// A message is its length, in lengthSize bytes, and then its body. Each is answered by one byte, in
// order, and a sender need not wait for one answer before its next message.
const lengthSize = 4

// newMessage returns a message whose body is zeros.
func newMessage(size int) []byte {
	return binary.LittleEndian.AppendUint32(make([]byte, 0, lengthSize+size), uint32(size))[:lengthSize+size]
}

// A conn is a TLS connection that bypasses Go's poller, which would wake more threads.
type conn struct {
	*tls.Conn
	socket         *socket
	message        []byte // the last one received
	sent, answered int
}

func dial(address string) *conn { return handshake(must(net.Dial("tcp", address)), tls.Client) }

func accept(listener net.Listener) *conn { return handshake(must(listener.Accept()), tls.Server) }

func handshake(tcp net.Conn, side func(net.Conn, *tls.Config) *tls.Conn) *conn {
	defer tcp.Close()
	s := &socket{Conn: tcp}
	check(must(tcp.(*net.TCPConn).SyscallConn()).Control(func(fd uintptr) { s.fd = must(unix.Dup(int(fd))) }))
	check(unix.SetNonblock(s.fd, false))
	c := &conn{Conn: side(s, must(harness.AnonymousTLS())), socket: s, message: make([]byte, lengthSize)}
	check(c.Handshake())
	return c
}

func (c *conn) send(message []byte) {
	must(c.Write(message))
	c.sent++
}

// receive waits for a message, which is valid until the next call.
func (c *conn) receive() []byte {
	must(io.ReadFull(c, c.message[:lengthSize]))
	size := int(binary.LittleEndian.Uint32(c.message))
	c.message = slices.Grow(c.message[:lengthSize], size)[:lengthSize+size]
	must(io.ReadFull(c, c.message[lengthSize:]))
	return c.message
}

func (c *conn) answer() { must(c.Write(c.message[:1])) }

// countAnswers takes the answers that have arrived, without waiting for more.
func (c *conn) countAnswers() {
	c.socket.readFlags = unix.MSG_DONTWAIT
	for c.answered < c.sent {
		n, err := c.Read(c.message)
		c.answered += n
		if errors.Is(err, unix.EAGAIN) { // a temporary error, which TLS survives
			return
		}
		check(err)
	}
}

type socket struct {
	net.Conn  // closed, and only for its addresses
	fd        int
	readFlags int
}

func (s *socket) Read(p []byte) (int, error) {
	n, _, err := unix.Recvfrom(s.fd, p, s.readFlags)
	if n == 0 && err == nil {
		err = io.EOF
	}
	return max(n, 0), err
}

func (s *socket) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		rest = rest[must(unix.Write(s.fd, rest)):]
	}
	return len(p), nil
}

package main

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/test/harness"
)

// A message is its length, in lengthSize bytes, and then its body. The answer is one byte.
const (
	lengthSize = 4
	maxIdle    = 32 // connections that a client keeps
)

// newMessage returns a message whose body is zeros.
func newMessage(size int) []byte {
	return binary.LittleEndian.AppendUint32(make([]byte, 0, lengthSize+size), uint32(size))[:lengthSize+size]
}

// A client has a connection for each call in progress, so no goroutine stands between a caller and
// its socket.
type client struct {
	address string
	config  *tls.Config
	idle    chan net.Conn
}

func newClient(address string) (*client, error) {
	config, err := harness.AnonymousTLS()
	return &client{address, config, make(chan net.Conn, maxIdle)}, err
}

// call sends a message, runs meanwhile unless it is nil, and waits for the answer.
func (c *client) call(message []byte, meanwhile func() error) error {
	conn, err := c.take()
	if err != nil {
		return err
	}
	if _, err = conn.Write(message); err == nil && meanwhile != nil {
		err = meanwhile()
	}
	if err == nil {
		_, err = conn.Read(make([]byte, 1))
	}
	if err == nil {
		select {
		case c.idle <- conn:
			return nil
		default:
		}
	}
	return errors.Join(err, conn.Close())
}

func (c *client) take() (net.Conn, error) {
	select {
	case conn := <-c.idle:
		return conn, nil
	default:
	}
	conn, err := blocking(net.Dial("tcp", c.address))
	return tls.Client(conn, c.config), err
}

// serve answers each message once handle has returned. It ends when the listener is closed.
func serve(listener net.Listener, handle func(message []byte) error) error {
	config, err := harness.AnonymousTLS()
	for err == nil {
		var conn net.Conn
		if conn, err = blocking(listener.Accept()); err == nil {
			go answer(tls.Server(conn, config), handle)
		}
	}
	return err
}

// answer closes the connection at any failure, which fails the call.
func answer(conn net.Conn, handle func(message []byte) error) {
	defer conn.Close()
	message := make([]byte, lengthSize)
	for {
		if _, err := io.ReadFull(conn, message[:lengthSize]); err != nil {
			return
		}
		size := int(binary.LittleEndian.Uint32(message))
		message = slices.Grow(message[:lengthSize], size)[:lengthSize+size]
		if _, err := io.ReadFull(conn, message[lengthSize:]); err != nil || handle(message) != nil {
			return
		}
		if _, err := conn.Write(message[:1]); err != nil {
			return
		}
	}
}

// A blockingConn waits in read(2), and not in Go's poller, which costs more system calls.
type blockingConn struct {
	net.Conn // closed, and only for its addresses
	socket   *os.File
}

func blocking(conn net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	raw, err := conn.(*net.TCPConn).SyscallConn()
	if err != nil {
		return nil, err
	}
	var duplicate int
	if closed := raw.Control(func(fd uintptr) { duplicate, err = unix.Dup(int(fd)) }); closed != nil || err != nil {
		return nil, errors.Join(closed, err)
	}
	err = unix.SetNonblock(duplicate, false)
	return blockingConn{conn, os.NewFile(uintptr(duplicate), "socket")}, err
}

func (c blockingConn) Read(p []byte) (int, error)  { return c.socket.Read(p) }
func (c blockingConn) Write(p []byte) (int, error) { return c.socket.Write(p) }
func (c blockingConn) Close() error                { return c.socket.Close() }

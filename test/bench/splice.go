package main

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// bareCopy sends every block from a to b over one loopback connection, with no
// FUSE, checksums or reader. Between a file and a TCP connection, io.Copy is
// sendfile one way and splice the other.
func bareCopy(t *turn) (seconds float64, err error) {
	sender, receiver, err := connectedPair()
	if err != nil {
		return 0, err
	}
	defer sender.Close()
	defer receiver.Close()
	if err := os.Mkdir(t.b, 0o700); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(t.b)) }()

	seconds, err = t.pass().Each(func(path string, data []byte) error {
		sent := make(chan error, 1)
		go func() { sent <- send(sender, path) }()
		if err := receive(receiver, filepath.Join(t.b, filepath.Base(path)), len(data)); err != nil {
			return err
		}
		return <-sent
	})
	if err != nil {
		return 0, err
	}
	_, err = read(mibPerSecond, onB).run(&turn{blocks: t.blocks, dir: t.b})
	return seconds, err
}

func connectedPair() (dialed, accepted net.Conn, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	defer listener.Close()
	if dialed, err = (&net.Dialer{Control: withoutPacing}).Dial("tcp", listener.Addr().String()); err != nil {
		return nil, nil, err
	}
	if accepted, err = listener.Accept(); err != nil {
		return nil, nil, errors.Join(err, dialed.Close())
	}
	return dialed, accepted, nil
}

// withoutPacing turns off BBR, as blockfs does on loopback, where its timers cost more than the
// copying.
func withoutPacing(_, _ string, socket syscall.RawConn) error {
	var err error
	unreachable := socket.Control(func(fd uintptr) {
		err = unix.SetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno")
	})
	return errors.Join(unreachable, err)
}

// send closes the connection if it fails, so that the receiver does not wait.
func send(conn net.Conn, path string) error {
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		_, err = io.Copy(conn, file)
	}
	if err != nil {
		return errors.Join(err, conn.Close())
	}
	return nil
}

func receive(conn net.Conn, path string, size int) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.CopyN(file, conn, int64(size))
	return err
}

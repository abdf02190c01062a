package main

import (
	"bufio"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/blockfs/blockfs/internal/wire/socket"
	"github.com/blockfs/blockfs/test/harness"
)

const (
	roundTrips = 200       // that the link's delay is the median of
	tlsBuffer  = 256 * kib // so that one system call carries many records
)

// A link is the network between the hosts of the mounts a and b. Its methods measure it bare.
type link struct {
	NetworkA string `hidden:"" help:"Network namespace of the host of a."`
	NetworkB string `hidden:"" help:"Network namespace of the host of b."`
	AddressA string `hidden:"" help:"IP address of the host of a."`
}

// connect returns the two ends of a new TCP connection.
func (l link) connect() (a, b net.Conn, err error) {
	var listener net.Listener
	err = harness.InNetwork(l.NetworkA, func() (err error) {
		listener, err = net.Listen("tcp", net.JoinHostPort(l.AddressA, "0"))
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	defer listener.Close()
	err = harness.InNetwork(l.NetworkB, func() (err error) {
		b, err = net.Dial("tcp", listener.Addr().String())
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	if a, err = listener.Accept(); err != nil {
		return nil, nil, errors.Join(err, b.Close())
	}
	socket.AvoidPacing(a.(*net.TCPConn)) // as a node does, or the bare link would be too easy to match
	return a, b, nil
}

// roundTrip returns the median time for a byte to go and come back.
func (l link) roundTrip() (time.Duration, error) {
	a, b, err := l.connect()
	if err != nil {
		return 0, err
	}
	defer b.Close()
	go func() {
		defer a.Close()
		_, _ = io.Copy(a, io.MultiReader(a)) // b sees any failure. MultiReader keeps Copy from splicing.
	}()
	times, message := make([]time.Duration, roundTrips), []byte{0}
	for n := range times {
		start := time.Now()
		if _, err := b.Write(message); err != nil {
			return 0, err
		}
		if _, err := b.Read(message); err != nil {
			return 0, err
		}
		times[n] = time.Since(start)
	}
	return percentile(times, 50), nil
}

// copyPlain measures the link's own rate. The sender uses sendfile.
func (l link) copyPlain(t *turn) (float64, error) {
	return l.copyBlocks(t, func(a, b net.Conn) (io.WriteCloser, io.Reader, error) { return a, b, nil })
}

// copyEncrypted measures the least that a remote read can cost under TLS.
func (l link) copyEncrypted(t *turn) (float64, error) {
	config, err := harness.AnonymousTLS()
	if err != nil {
		return 0, err
	}
	return l.copyBlocks(t, func(a, b net.Conn) (io.WriteCloser, io.Reader, error) {
		server, client := tls.Server(buffered(a), config), tls.Client(buffered(b), config)
		accepted := make(chan error, 1)
		go func() { accepted <- server.Handshake() }()
		if err := client.Handshake(); err != nil {
			return nil, nil, err
		}
		err := client.NetConn().(bufferedConn).out.Flush()
		return server, client, errors.Join(err, <-accepted)
	})
}

// copyBlocks times sending every block from its file on a to memory on the host of b, all at once and
// each on its own connection, with no checksums and no cache.
func (l link) copyBlocks(t *turn, wrap func(a, b net.Conn) (io.WriteCloser, io.Reader, error)) (float64, error) {
	count := len(t.blocks.Parts)
	senders, receivers := make([]io.WriteCloser, count), make([]io.Reader, count)
	for n := range count {
		a, b, err := l.connect()
		if err != nil {
			return 0, err
		}
		defer a.Close()
		defer b.Close()
		if senders[n], receivers[n], err = wrap(a, b); err != nil {
			return 0, err
		}
	}
	clear(t.blocks.All)
	seconds, err := t.seconds(func() error {
		return harness.InParallel(count, count, func(n int) error {
			sent := make(chan error, 1)
			go func() { sent <- send(senders[n], filepath.Join(t.a, t.blocks.Name(n))) }()
			if _, err := io.ReadFull(receivers[n], t.blocks.Parts[n]); err != nil {
				return err
			}
			return <-sent
		})
	})
	return seconds, errors.Join(err, t.blocks.Verify())
}

// send closes the connection even if it fails, so that the receiver does not wait.
func send(conn io.WriteCloser, path string) error {
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		_, err = io.Copy(conn, file)
	}
	return errors.Join(err, conn.Close())
}

// A bufferedConn holds back what is written until it has enough, reads or closes.
type bufferedConn struct {
	net.Conn
	in  *bufio.Reader
	out *bufio.Writer
}

func buffered(conn net.Conn) bufferedConn {
	return bufferedConn{conn, bufio.NewReaderSize(conn, tlsBuffer), bufio.NewWriterSize(conn, tlsBuffer)}
}

func (c bufferedConn) Write(p []byte) (int, error) { return c.out.Write(p) }

func (c bufferedConn) Read(p []byte) (int, error) {
	if err := c.out.Flush(); err != nil {
		return 0, err
	}
	return c.in.Read(p)
}

func (c bufferedConn) Close() error {
	// Closing TLS leaves a write deadline that has passed.
	return errors.Join(c.SetWriteDeadline(time.Time{}), c.out.Flush(), c.Conn.Close())
}

package socket

import (
	"bytes"
	"crypto/rand"
	"io"
	"net"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const patience = 20 * time.Second // for what should happen at once

// pair returns a Conn that may use so many threads, and its other end.
func pair(t *testing.T, threads int32) (*Conn, net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	near, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	far, err := listener.Accept()
	require.NoError(t, err)
	c := New(near.(*net.TCPConn), new(Threads))
	c.threads.free.Store(threads)
	t.Cleanup(func() {
		c.Close()
		far.Close()
		require.Equal(t, threads, c.threads.free.Load())
	})
	return c, far
}

func (c *Conn) mode() mode {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current.mode
}

func passByte(t *testing.T, to *Conn, from net.Conn) {
	t.Helper()
	got := make([]byte, 1)
	_, err := from.Write([]byte{7})
	require.NoError(t, err)
	_, err = to.Read(got)
	require.NoError(t, err)
	require.Equal(t, []byte{7}, got)
}

// busyPair is pair, once quick reads have put the Conn in blocking mode.
func busyPair(t *testing.T) (*Conn, net.Conn) {
	t.Helper()
	c, far := pair(t, 1)
	for range 1000 * minQuickReads {
		if passByte(t, c, far); c.mode() == blocking {
			return c, far
		}
	}
	require.FailNow(t, "the connection never blocked")
	return nil, nil
}

func startRead(c *Conn) <-chan error {
	result := make(chan error, 1)
	go func() {
		_, err := c.Read(make([]byte, 1))
		result <- err
	}()
	return result
}

func TestWithoutAThreadNoReadBlocks(t *testing.T) {
	c, far := pair(t, 0)
	for range 4 * minQuickReads {
		passByte(t, c, far)
		require.Equal(t, polled, c.mode())
	}
}

func TestALongWaitGivesItsThreadBack(t *testing.T) {
	c, far := busyPair(t)
	read := startRead(c)
	require.Eventually(t, func() bool { return c.mode() == polled }, patience, time.Millisecond)
	require.EqualValues(t, 1, c.threads.free.Load())
	_, err := far.Write([]byte{1})
	require.NoError(t, err)
	require.NoError(t, <-read)
}

func TestDeadlinesHoldInBlockingMode(t *testing.T) {
	for _, wait := range []time.Duration{-time.Second, maxBlock / 2, 3 * maxBlock} {
		c, _ := busyPair(t)
		require.NoError(t, c.SetDeadline(time.Now().Add(wait)))
		require.Equal(t, os.ErrDeadlineExceeded, <-startRead(c))

		c, _ = busyPair(t)
		require.NoError(t, c.SetDeadline(time.Now().Add(wait)))
		var err error
		for err == nil { // until the socket is full, since the other end reads nothing
			_, err = c.Write(make([]byte, 1<<20))
		}
		require.Equal(t, os.ErrDeadlineExceeded, err)
	}
}

func TestEitherEndsCloseEndsABlockingRead(t *testing.T) {
	c, far := busyPair(t)
	read := startRead(c)
	require.NoError(t, c.Close())
	require.ErrorIs(t, <-read, net.ErrClosed)
	_, err := c.Write([]byte{1})
	require.ErrorIs(t, err, net.ErrClosed)
	_, err = far.Read(make([]byte, 1))
	require.Equal(t, io.EOF, err, "a duplicate of the descriptor is still open")

	c, far = busyPair(t)
	read = startRead(c)
	require.NoError(t, far.Close())
	require.Equal(t, io.EOF, <-read)
}

func TestNoByteIsLostWhileAReaderAndAWriterChangeModes(t *testing.T) {
	c, far := busyPair(t)
	sent := make([]byte, 16<<20) // more than the sockets hold
	rand.Read(sent)
	var running sync.WaitGroup
	defer running.Wait()
	defer c.Close()
	running.Go(func() { _, _ = io.Copy(far, far) })
	running.Go(func() {
		n, err := c.Write(sent)
		assert.NoError(t, err)
		assert.Equal(t, len(sent), n)
	})
	got := make([]byte, len(sent))
	for at := 0; at < len(got); at += 8 << 10 {
		_, err := io.ReadFull(c, got[at:][:8<<10])
		require.NoError(t, err)
	}
	require.True(t, bytes.Equal(sent, got))
}

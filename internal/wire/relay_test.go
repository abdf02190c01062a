package wire

import (
	"bytes"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// secretText must never be seen by a relay.
const secretText = "for members only"

// serveTCP runs f for each connection to the address that it returns. The
// test's end closes the connections and waits for f.
func serveTCP(t *testing.T, f func(net.Conn)) string {
	t.Helper()
	listener, err := net.Listen("tcp", anyPort)
	require.NoError(t, err)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			defer conn.Close()
			running.Go(func() { f(conn) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	return listener.Addr().String()
}

// relay forwards connections to target, and fails the test if it can read them.
func relay(t *testing.T, target string) string {
	t.Helper()
	forward := func(to, from net.Conn) {
		defer to.Close()
		var seen bytes.Buffer
		_, _ = io.Copy(to, io.TeeReader(from, &seen))
		if bytes.Contains(seen.Bytes(), []byte(secretText)) {
			t.Error("plain bytes crossed the relay")
		}
	}
	return serveTCP(t, func(near net.Conn) {
		far, err := net.Dial("tcp", target)
		if err != nil {
			near.Close()
			return
		}
		var back sync.WaitGroup
		back.Go(func() { forward(near, far) })
		forward(far, near)
		back.Wait()
	})
}

// eachPath runs a test on plain TCP, and on TLS by way of a relay.
func eachPath(t *testing.T, test func(t *testing.T, client, server *Endpoint, addr string)) {
	t.Helper()
	t.Run("plain", func(t *testing.T) {
		client, server := pair(t)
		test(t, client, server, server.Addr())
	})
	t.Run("tls", func(t *testing.T) {
		client, server := pair(t)
		test(t, client, server, relay(t, server.Addr()))
	})
}

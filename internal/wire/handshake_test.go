package wire

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire/socket"
)

func requireRefused(t *testing.T, err error, addr, cause string) {
	t.Helper()
	require.ErrorIs(t, err, block.ErrRefused)
	require.ErrorContains(t, err, addr)
	require.ErrorContains(t, err, cause)
}

func TestProbe(t *testing.T) {
	config := newConfig(t)
	addr := listen(t, config).Addr()
	for _, cluster := range []block.ClusterID{"", "blue"} {
		found, local, err := Probe(addr, config.Secret, cluster, patience)
		require.NoError(t, err)
		require.Equal(t, config.Cluster, found)
		require.Equal(t, "127.0.0.1", local.String())
	}
	_, _, err := Probe(addr, config.Secret, "red", patience)
	requireRefused(t, err, addr, "cluster blue, not red")
	_, _, err = Probe(addr, newSecret(t), "", patience)
	requireRefused(t, err, addr, "different cluster secret")
}

func TestServerDoesNotRelyOnTheDialersChecks(t *testing.T) {
	config := newConfig(t)
	server := listen(t, config)
	call := func(secret Secret, offer hello) error {
		lax, err := newTLSConfig(secret)
		require.NoError(t, err)
		lax.VerifyConnection = nil
		l, err := dialLink(t.Context(), server.Addr(), &server.threads)
		require.NoError(t, err)
		defer l.Close()
		l.switchTo(tls.Client(l.tcp, lax))
		c := &Conn{link: l, timeout: patience}
		// A failure sticks, so the last operation reports it.
		_ = Send(c, offer)
		_, _ = Receive[hello](c)
		_ = writeFrame(c, frameOpen, &echo.Name)
		_ = Send(c, "")
		_, err = Receive[string](c)
		return err
	}
	require.NoError(t, call(config.Secret, hello{Version: ProtocolVersion, Cluster: "blue"}))
	require.Error(t, call(newSecret(t), hello{Version: ProtocolVersion, Cluster: "blue"}))
	require.Error(t, call(config.Secret, hello{Version: ProtocolVersion + 1, Cluster: "blue"}))
	require.Error(t, call(config.Secret, hello{Version: ProtocolVersion, Cluster: "red"}))
	require.Error(t, call(config.Secret, hello{Version: ProtocolVersion}))
}

func TestDialerNamesWhatItMet(t *testing.T) {
	client := listen(t, newConfig(t))
	answering := func(answer hello) func(net.Conn) {
		return func(conn net.Conn) {
			l := newLink(conn.(*net.TCPConn), "", new(socket.Threads))
			l.switchTo(tls.Server(conn, client.credentials.tls))
			_ = sendNow(&Conn{link: l}, answer)
		}
	}
	otherTLS := func(protocols ...string) func(net.Conn) {
		config := &tls.Config{Certificates: client.credentials.tls.Certificates, NextProtos: protocols}
		return func(conn net.Conn) { _ = tls.Server(conn, config).Handshake() }
	}
	for _, test := range []struct {
		cause string
		serve func(net.Conn)
	}{
		{fmt.Sprintf("protocol version %d, not %d", ProtocolVersion+1, ProtocolVersion), answering(hello{Version: ProtocolVersion + 1, Cluster: "blue"})},
		{"cluster red, not blue", answering(hello{Version: ProtocolVersion, Cluster: "red"})},
		{"not a blockfs node", func(conn net.Conn) { _, _ = io.WriteString(conn, "HTTP/1.1 400 Bad Request\r\n\r\n") }},
		{"not a blockfs node", otherTLS()},
		{"not a blockfs node", otherTLS("h2")},
	} {
		addr := serveTCP(t, test.serve)
		_, err := echo.Call(client, addr, patience, "")
		requireRefused(t, err, addr, test.cause)
	}

	_, err := echo.Call(client, serveTCP(t, func(net.Conn) {}), brief, "")
	require.ErrorIs(t, err, block.ErrUnreachable)
	_, err = echo.Call(client, serveTCP(t, func(conn net.Conn) { conn.Close() }), patience, "")
	require.ErrorContains(t, err, "did not answer as a blockfs node")
	require.Zero(t, client.count(outbound))
}

func TestWhenAConnectionLeavesTLS(t *testing.T) {
	far := route{netip.MustParseAddrPort("192.0.2.1:5000"), netip.MustParseAddrPort("192.0.2.2:7740")}
	secure, plaintext := newCredentials(nil, "", false), newCredentials(nil, "", true)
	require.True(t, plaintext.answer(plaintext.hello(far), far).Plain)
	require.False(t, plaintext.answer(secure.hello(far), far).Plain)
	require.False(t, secure.answer(plaintext.hello(far), far).Plain)
	require.False(t, secure.answer(secure.hello(far), far).Plain)

	config := newConfig(t)
	for _, config.Plaintext = range []bool{false, true} {
		client, server := listen(t, config), listen(t, config)
		for addr, plain := range map[string]bool{server.Addr(): true, relay(t, server.Addr()): false} {
			requireEcho(t, client, addr)
			require.Equal(t, plain, client.pool.take(addr).plain())
		}
	}
}

func TestSilentStrangersDoNotKeepMembersOut(t *testing.T) {
	client, server := pair(t)
	for range maxHandshakes {
		stranger, err := net.Dial("tcp", server.Addr())
		require.NoError(t, err)
		defer stranger.Close()
	}
	requireEcho(t, client, server.Addr())
}

func TestHandshakeSlotsBoundCountAndTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var slots handshakeSlots
		start := time.Now()
		first, _ := slots.acquire(t.Context())
		second, _ := slots.acquire(t.Context())
		for range maxHandshakes - 2 {
			slots.acquire(t.Context())
		}
		require.Zero(t, time.Since(start))

		slots.acquire(t.Context())
		require.Equal(t, handshakeGrace, time.Since(start))
		require.Error(t, first.Err())
		<-second.Done()
		require.Equal(t, handshakeTimeout, time.Since(start))
	})
}

func TestStrangersReachNoHandler(t *testing.T) {
	client, server := pair(t)
	var reached atomic.Bool
	server.HandleStream("x", func(*Conn) error {
		reached.Store(true)
		return nil
	})
	opening := []byte{byte(frameOpen), 0, 0, 0, 2, 0xa1, 'x'}
	for _, sent := range [][]byte{nil, opening, bytes.Repeat([]byte{0x91}, 1000), []byte("GET / HTTP/1.1\r\n\r\n")} {
		stranger, err := net.Dial("tcp", server.Addr())
		require.NoError(t, err)
		defer stranger.Close()
		_, err = stranger.Write(sent)
		require.NoError(t, err)
		_ = stranger.(*net.TCPConn).CloseWrite() // the server may have hung up
		require.NoError(t, stranger.SetDeadline(time.Now().Add(patience)))
		answer, err := io.ReadAll(stranger)
		require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
		require.NotContains(t, string(answer), server.Cluster())
	}
	require.False(t, reached.Load())
	requireEcho(t, client, server.Addr())
}

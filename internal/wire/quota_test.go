package wire

import (
	"encoding/binary"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

var thisHost = netip.MustParseAddr("127.0.0.1")

func (a *quota) await(t *testing.T, used int) {
	t.Helper()
	require.Eventually(t, func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		return a.used == used
	}, patience, poll)
}

func TestOneHostCannotTakeAWholeQuota(t *testing.T) {
	a, other := newQuota("things", 8), thisHost.Next()
	require.NoError(t, a.take(thisHost, 6))
	require.ErrorContains(t, a.take(thisHost, 1), "limit of 6 things from one host")
	require.NoError(t, a.take(other, 2))
	require.ErrorContains(t, a.take(other, 1), "limit of 8 things")
	a.release(thisHost, 6)
	a.release(other, 2)
	require.Empty(t, a.byHost)
}

func TestACallerPastTheLimitOnConnectionsLearnsWhy(t *testing.T) {
	client, server := pair(t)
	others := server.connections.hostLimit() - 1
	require.NoError(t, server.connections.take(thisHost, others))
	last := open(t, client, server.Addr(), echo.Name)

	_, err := echo.Call(client, server.Addr(), patience, "")
	require.ErrorIs(t, err, block.ErrUnreachable)
	require.ErrorContains(t, err, "limit of 6144 connections from one host")

	require.NoError(t, last.Close())
	server.connections.await(t, others)
	requireEcho(t, client, server.Addr())
}

func TestStalledFramesTakeBoundedMemoryAndHoldUpNoSmallCall(t *testing.T) {
	client, server := pair(t)
	var stalled []*Conn
	for range server.frameBytes.hostLimit() / MaxFrame {
		c := open(t, client, server.Addr(), echo.Name)
		_, err := c.Write(binary.BigEndian.AppendUint32([]byte{byte(frameMessage)}, MaxFrame))
		require.NoError(t, err)
		require.NoError(t, c.Flush())
		stalled = append(stalled, c)
	}
	server.frameBytes.await(t, server.frameBytes.hostLimit())

	large := strings.Repeat("x", 8<<20) // more than a socket holds
	_, err := echo.Call(client, server.Addr(), patience, large)
	require.ErrorIs(t, err, block.ErrUnreachable)
	require.ErrorContains(t, err, "bytes of large messages under way")
	requireEcho(t, client, server.Addr())

	for _, c := range stalled {
		require.NoError(t, c.Close())
	}
	server.frameBytes.await(t, 0)
	_, err = echo.Call(client, server.Addr(), patience, large)
	require.NoError(t, err)
	server.frameBytes.await(t, 0)
}

func TestACallerThatReadsNothingHoldsUpNobody(t *testing.T) {
	client, server := pair(t)
	serveFile(t, server, 16<<20)
	stopped := open(t, client, server.Addr(), "read")
	defer stopped.Close()
	require.NoError(t, Send(stopped, span{0, 16 << 20}))
	_, err := Receive[span](stopped)
	require.NoError(t, err)
	requireEcho(t, client, server.Addr())
}

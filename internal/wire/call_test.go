package wire

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

func TestCallsOfAnySizeShareOneConnection(t *testing.T) {
	eachPath(t, func(t *testing.T, client, _ *Endpoint, addr string) {
		for _, size := range []int{0, 100, bufferSize - headerSize - 3, bufferSize - 3, bufferSize, 1 << 20} {
			text := strings.Repeat(secretText, size/len(secretText)+1)[:size]
			reply, err := echo.Call(client, addr, patience, text)
			require.NoError(t, err)
			require.Equal(t, text, reply)
		}
		require.Equal(t, 1, client.count(outbound))
	})
}

func TestErrorsAreTheSameNearAndFar(t *testing.T) {
	client, server := pair(t)
	full := Method[struct{}, int]{Name: "full"}
	for _, caller := range []*Endpoint{client, server} {
		_, err := full.Call(caller, server.Addr(), patience, struct{}{})
		require.ErrorIs(t, err, block.ErrUnreachable)
		require.ErrorContains(t, err, `does not serve "full"`)
	}
	require.Zero(t, client.count(outbound))

	full.Handle(server, func(struct{}) (int, error) { return 1, fmt.Errorf("put: %w", syscall.ENOSPC) })
	for _, caller := range []*Endpoint{client, server} {
		n, err := full.Call(caller, server.Addr(), patience, struct{}{})
		require.Equal(t, block.ErrNoSpace.Errorf("put: no space left on device"), err)
		require.Zero(t, n)
	}
	require.Equal(t, 1, client.count(outbound))
	require.Zero(t, server.count(outbound))
}

func TestOversizedMessages(t *testing.T) {
	client, server := pair(t)
	huge := make([]byte, MaxFrame)
	grow := Method[[]byte, []byte]{Name: "grow"}
	grow.Handle(server, func([]byte) ([]byte, error) { return huge, nil })
	for _, req := range [][]byte{huge, nil} {
		_, err := grow.Call(client, server.Addr(), patience, req)
		require.ErrorIs(t, err, block.ErrTooLarge)
		requireEcho(t, client, server.Addr())
	}
}

func TestATimedOutCallIsNotRepeatedNorItsReplyMistaken(t *testing.T) {
	client, server := pair(t)
	var calls atomic.Int32
	proceed := make(chan struct{})
	slow := Method[string, string]{Name: "slow"}
	slow.Handle(server, func(string) (string, error) {
		calls.Add(1)
		<-proceed
		return "late", nil
	})
	requireEcho(t, client, server.Addr())
	_, err := slow.Call(client, server.Addr(), 4*brief, "")
	close(proceed)
	require.ErrorIs(t, err, block.ErrUnreachable)
	require.ErrorContains(t, err, server.Addr())
	requireEcho(t, client, server.Addr())
	require.LessOrEqual(t, calls.Load(), int32(1))
}

func TestARestartedServerCostsNoCall(t *testing.T) {
	config := newConfig(t)
	client, server := listen(t, config), listen(t, config)
	requireEcho(t, client, server.Addr())
	require.NoError(t, server.Close())
	require.Eventually(t, func() bool { return !client.pool.idle[server.Addr()][0].isIdle() }, patience, poll)
	config.Listen = server.Addr()
	requireEcho(t, client, listen(t, config).Addr())
	require.Equal(t, 1, client.count(outbound))
}

func TestIdleConnectionsAreBoundedAndExpire(t *testing.T) {
	client, server := pair(t)
	const callers = maxIdlePerPeer + 8
	var arrived, done sync.WaitGroup
	arrived.Add(callers)
	meet := Method[int, int]{Name: "meet"}
	meet.Handle(server, func(n int) (int, error) {
		arrived.Done()
		arrived.Wait()
		return n, nil
	})
	for i := range callers {
		done.Go(func() {
			n, err := meet.Call(client, server.Addr(), 0, i)
			assert.NoError(t, err)
			assert.Equal(t, i, n)
		})
	}
	done.Wait()

	client.pool.expire(time.Now())
	require.Equal(t, maxIdlePerPeer, client.count(outbound))
	client.pool.expire(time.Now().Add(maxIdleTime))
	require.Empty(t, client.pool.idle)
	require.Eventually(t, func() bool { return server.count(inbound) == 0 }, patience, poll)
}

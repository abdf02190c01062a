package wire

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

var pipelinedEcho = Method[string, string]{Name: echo.Name, Pipelined: true}

// crowd makes the endpoint pipeline every call to addr that it may.
func (e *Endpoint) crowd(addr string) {
	for range maxLoneCalls {
		e.pipelines.choose(addr)
	}
}

func requirePipelinedEcho(t *testing.T, client *Endpoint, addr, text string) {
	t.Helper()
	reply, err := pipelinedEcho.Call(client, addr, patience, text)
	require.NoError(t, err)
	require.Equal(t, text, reply)
}

// gate serves a pipelined method whose calls wait until it opens.
type gate struct {
	Method[int, int]
	arrived chan int
	open    func()
}

func newGate(t *testing.T, server *Endpoint) gate {
	opened := make(chan struct{})
	g := gate{Method[int, int]{Name: "gate", Pipelined: true}, make(chan int, 2*maxPipelinedCalls), sync.OnceFunc(func() { close(opened) })}
	t.Cleanup(g.open)
	g.Handle(server, func(n int) (int, error) {
		g.arrived <- n
		<-opened
		return n, nil
	})
	return g
}

// start returns once a call has reached the gate.
func (g gate) start(ctx context.Context, t *testing.T, client *Endpoint, addr string, n int) <-chan error {
	result := make(chan error, 1)
	go func() {
		reply, err := g.CallContext(ctx, client, addr, 0, n)
		assert.True(t, err != nil || reply == n, "call %d got the reply %d", n, reply)
		result <- err
	}()
	require.Equal(t, n, <-g.arrived)
	return result
}

func TestSequentialCallsNeedNoPipeline(t *testing.T) {
	client, server := pair(t)
	for range 2 * maxLoneCalls {
		requirePipelinedEcho(t, client, server.Addr(), "hello")
	}
	require.Empty(t, client.pipelines.pipelines)
	require.Empty(t, client.pipelines.loneCalls)
}

func TestWaitingCallsShareAConnectionAndHoldUpNoOther(t *testing.T) {
	eachPath(t, func(t *testing.T, client, server *Endpoint, addr string) {
		g := newGate(t, server)
		var results []<-chan error
		for n := range maxLoneCalls + maxPipelinedCalls - 1 {
			results = append(results, g.start(t.Context(), t, client, addr, n))
		}
		requirePipelinedEcho(t, client, addr, secretText)
		results = append(results, g.start(t.Context(), t, client, addr, -1))
		require.Equal(t, maxLoneCalls+1, client.count(outbound))

		requirePipelinedEcho(t, client, addr, "the pipeline is full")
		require.Equal(t, maxLoneCalls+2, client.count(outbound))
		g.open()
		for _, result := range results {
			require.NoError(t, <-result)
		}
		server.calls.await(t, 0)
	})
}

func TestALargeRequestGoesAlone(t *testing.T) {
	client, server := pair(t)
	client.crowd(server.Addr())
	requirePipelinedEcho(t, client, server.Addr(), "small")
	requirePipelinedEcho(t, client, server.Addr(), strings.Repeat("x", maxPipelinedRequest))
	require.Len(t, client.pool.idle[server.Addr()], 1)
}

func TestAFailedCallLeavesItsPipelineUsable(t *testing.T) {
	client, server := pair(t)
	client.crowd(server.Addr())
	server.HandleStream("stream", func(*Conn) error { return nil })
	Method[string, string]{Name: "busy"}.Handle(server, func(string) (string, error) { return "", block.ErrBusy })
	Method[string, []byte]{Name: "huge"}.Handle(server, func(string) ([]byte, error) { return make([]byte, MaxFrame), nil })
	Method[int, string]{Name: "other request"}.Handle(server, func(int) (string, error) { return "", nil })
	Method[string, int]{Name: "other reply"}.Handle(server, func(string) (int, error) { return 1, nil })
	for name, want := range map[string]error{
		"unknown": block.ErrUnreachable, "stream": block.ErrInvalid, "busy": block.ErrBusy, "huge": block.ErrTooLarge,
		"other request": block.ErrUnreachable, "other reply": block.ErrUnreachable,
	} {
		_, err := Method[string, string]{Name: name, Pipelined: true}.Call(client, server.Addr(), patience, "")
		require.ErrorIs(t, err, want, name)
		require.False(t, client.pipelines.pipelines[server.Addr()].isRetired(), name)
	}

	server.calls.await(t, 0)
	require.NoError(t, server.calls.take(thisHost, server.calls.hostLimit()-1))
	newGate(t, server).start(t.Context(), t, client, server.Addr(), 1)
	_, err := pipelinedEcho.Call(client, server.Addr(), patience, "")
	require.ErrorIs(t, err, block.ErrUnreachable)
	require.ErrorContains(t, err, "limit of 6144 pipelined calls from one host")
	require.Equal(t, 1, client.count(outbound))
}

func TestAnAbandonedCallEndsItsPipelineButNoOtherCall(t *testing.T) {
	client, server := pair(t)
	client.crowd(server.Addr())
	g := newGate(t, server)
	ctx, cancel := context.WithCancel(t.Context())
	patient, canceled := g.start(t.Context(), t, client, server.Addr(), 1), g.start(ctx, t, client, server.Addr(), 2)
	cancel()
	require.ErrorIs(t, <-canceled, block.ErrUnreachable)
	requirePipelinedEcho(t, client, server.Addr(), "on a new pipeline")
	require.Equal(t, 2, client.count(outbound))

	_, err := g.Call(client, server.Addr(), brief, 3)
	require.ErrorIs(t, err, block.ErrUnreachable)
	require.ErrorContains(t, err, "timeout")
	g.open()
	require.NoError(t, <-patient)
	require.Eventually(t, func() bool { return client.count(outbound)+server.count(inbound) == 0 }, patience, poll)
	require.LessOrEqual(t, len(g.arrived), 1, "a call was repeated")
}

func TestALostConnectionFailsEveryCallOnIt(t *testing.T) {
	client, server := pair(t)
	client.crowd(server.Addr())
	g := newGate(t, server)
	first, second := g.start(t.Context(), t, client, server.Addr(), 1), g.start(t.Context(), t, client, server.Addr(), 2)
	for _, l := range server.linksFrom(thisHost) {
		l.Close()
	}
	require.ErrorIs(t, <-first, block.ErrUnreachable)
	require.ErrorIs(t, <-second, block.ErrUnreachable)
	requirePipelinedEcho(t, client, server.Addr(), "again")
	require.Empty(t, g.arrived, "a call was repeated")
}

func TestAFailedDialIsAPipelinedCallsError(t *testing.T) {
	client, stranger := listen(t, newConfig(t)), listen(t, newConfig(t))
	client.crowd(stranger.Addr())
	_, err := pipelinedEcho.Call(client, stranger.Addr(), patience, "")
	require.ErrorIs(t, err, block.ErrRefused)
	require.NoError(t, client.Close())
	_, err = pipelinedEcho.Call(client, stranger.Addr(), patience, "")
	require.ErrorIs(t, err, block.ErrUnreachable)
}

func TestOnlyAnIdlePipelineExpires(t *testing.T) {
	client, server := pair(t)
	client.crowd(server.Addr())
	g := newGate(t, server)
	result := g.start(t.Context(), t, client, server.Addr(), 1)
	client.pipelines.expire(time.Now().Add(maxIdleTime))
	g.open()
	require.NoError(t, <-result)
	client.pipelines.expire(time.Now())
	require.Len(t, client.pipelines.pipelines, 1)

	client.pipelines.expire(time.Now().Add(maxIdleTime))
	require.Empty(t, client.pipelines.pipelines)
	require.Eventually(t, func() bool { return server.count(inbound) == 0 }, patience, poll)
}

func TestMessagesThatAreReadyTogetherShareAWrite(t *testing.T) {
	client, server := pair(t)
	c := open(t, client, server.Addr(), echo.Name)
	defer c.Close()
	ctx, stop := context.WithCancel(t.Context())
	var writes atomic.Int32
	c.link.out.Reset(writerFunc(func(p []byte) {
		writes.Add(1)
		assert.Equal(t, "abc", string(p))
		stop()
	}))
	messages := make(chan []byte, 3)
	for _, text := range []string{"a", "b", "c"} {
		messages <- []byte(text)
	}
	require.NoError(t, sendAll(ctx, c, messages))
	require.EqualValues(t, 1, writes.Load())
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

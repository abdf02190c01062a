package read

import (
	"bytes"
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/internal/storetest"
)

func (w *world) pool(view proto.View) *sourcePool {
	p := newSourcePool(&w.cfg, view.Version, view.Holders)
	w.t.Cleanup(p.release)
	return p
}

func requirePoolReads(t *testing.T, p *sourcePool, want []byte) {
	t.Helper()
	var got []byte
	require.NoError(t, p.readChunks(t.Context(), 0, block.Chunks(p.version.Size), false, func(_ int, data []byte) { got = append(got, data...) }))
	require.True(t, bytes.Equal(want, got))
}

func TestTheNearestHolderServesUntilItSendsABadChunk(t *testing.T) {
	w, data := newWorld(t), storetest.Random(3*chunk)
	far, near := w.addHolder("far", "there"), w.addHolder("near", "here")
	view := w.publish(data)
	requirePoolReads(t, w.pool(view), data)
	require.Zero(t, far.served)

	near.damaged = true
	requirePoolReads(t, w.pool(view), data)
	require.Equal(t, 2*chunk, far.served, "it goes on from the bad chunk")
	require.Equal(t, []block.NodeID{"near"}, w.reported)
}

func TestTheMasterIsAskedWhenTheHintsFail(t *testing.T) {
	w, data := newWorld(t), storetest.Random(10)
	w.addHolder("hinted", "here").failure = block.ErrUnreachable
	view := w.publish(data)
	w.addHolder("new", "there")
	p := w.pool(view)
	asked := 0
	w.onLocate = func() {
		asked++
		require.True(t, p.mu.TryLock(), "the pool is locked during a call to the master")
		p.mu.Unlock()
	}
	requirePoolReads(t, p, data)
	require.Equal(t, 1, asked)
}

func TestWhyNoHolderIsLeft(t *testing.T) {
	memoryOnly, err := block.ParseLevel("MEMORY_ONLY")
	require.NoError(t, err)
	for name, test := range map[string]struct {
		arrange func(*world, *holder, *block.Version)
		want    error
	}{
		"removed":   {func(w *world, _ *holder, v *block.Version) { delete(w.bytes, v.ID) }, block.ErrNotFound},
		"evicted":   {func(_ *world, h *holder, v *block.Version) { h.unlisted, v.Level = true, memoryOnly }, ErrEvicted},
		"moved":     {func(*world, *holder, *block.Version) {}, errCopiesMoved},
		"away":      {func(_ *world, h *holder, _ *block.Version) { h.unlisted = true }, block.ErrIO},
		"no answer": {func(_ *world, h *holder, _ *block.Version) { h.failure = block.ErrUnreachable }, block.ErrIO},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			h := w.addHolder("a", "here")
			h.failure = block.ErrNotFound
			view := w.publish([]byte("x"))
			test.arrange(w, h, &view.Version)
			require.ErrorIs(t, w.pool(view).keep(t.Context()), test.want)
		})
	}
}

func TestAReadWaitsForTheSourceThatKeepsARemovedVersion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, data := newWorld(t), storetest.Random(10)
		w.addHolder("a", "here")
		view := w.publish(data)
		p := w.pool(view)
		require.NoError(t, p.keep(t.Context()))
		delete(w.bytes, view.Version.ID)
		go func() {
			assert.NoError(t, p.readChunks(t.Context(), 0, 1, true, func(int, []byte) { time.Sleep(time.Hour) }))
		}()
		synctest.Wait()
		requirePoolReads(t, p, data)
	})
}

func TestAnInterruptShortensOnlyTheLastTry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.addHolder("a", "here").frozen = true
		view := w.publish([]byte("x"))
		began := time.Now()
		require.ErrorIs(t, w.pool(view).keep(t.Context()), block.ErrIO)
		require.Equal(t, firstTryTimeout+lastTryTimeout, time.Since(began))

		interrupted, cancel := context.WithCancel(t.Context())
		cancel()
		began = time.Now()
		require.ErrorIs(t, w.pool(view).keep(interrupted), block.ErrInterrupted)
		require.Equal(t, 2*firstTryTimeout, time.Since(began))
	})
}

func TestARelayIsUsedUntilItFails(t *testing.T) {
	w, data := newWorld(t), storetest.Random(10)
	origin := w.addHolder("origin", "here")
	w.relay = &holder{Node: block.Node{ID: "relay"}}
	p := w.pool(w.publish(data))
	p.useRelay(&w.relay.Node)
	requirePoolReads(t, p, data)
	require.Zero(t, origin.served)
	w.relay.failure = block.ErrUnreachable
	requirePoolReads(t, p, data)
	require.Equal(t, len(data), origin.served)
}

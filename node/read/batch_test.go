package read

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/internal/storetest"
)

const smallBlocks, smallSize = 60, 100

func (w *world) publishSmall() {
	for range smallBlocks {
		w.publish(storetest.Random(smallSize))
	}
}

// getInTurn reads some blocks, and after each waits for the batches that it has started.
func (w *world) getInTurn(r *Reader, views []proto.View) {
	for _, view := range views {
		requireGets(w.t, r, view, w.bytes[view.Version.ID])
		r.batches.mu.Lock()
		run := r.batches.run
		r.batches.mu.Unlock()
		if run != nil {
			run.workers.Wait()
		}
	}
}

func TestSmallBlocksComeInBatchesOnceSeveralHaveBeenRead(t *testing.T) {
	for _, badBatches := range []bool{false, true} {
		w, r := withStore(t, roomy)
		a := w.addHolder("a", "here")
		a.damaged = badBatches
		w.publishSmall()
		w.getInTurn(r, w.views[:freeReads])
		require.Zero(t, w.batches)
		w.getInTurn(r, w.views[freeReads:])
		require.NotZero(t, w.batches)
		require.Empty(t, w.reported)
		require.Len(t, w.cfg.Store.Versions(), smallBlocks)
		if badBatches {
			require.Equal(t, smallBlocks*smallSize, a.served)
		} else {
			require.Less(t, a.served, smallBlocks*smallSize/4)
		}
	}
}

func TestEachBlockOfABatchComesFromItsOwnHolder(t *testing.T) {
	w, r := withStore(t, roomy)
	holders := []*holder{w.addHolder("a", "here"), w.addHolder("b", "here"), w.addHolder("self's neighbour", "here")}
	holders[1].damaged, holders[2].Host = true, w.cfg.Self.Host
	w.publishSmall()
	for i := range w.views {
		w.views[i].Holders = []block.NodeID{holders[i%3].ID}
	}
	w.getInTurn(r, w.views)
	require.Less(t, holders[0].served, smallBlocks/3*smallSize/2)
	require.Equal(t, smallBlocks/3*smallSize, holders[1].served, "its batches were bad")
	require.Equal(t, smallBlocks/3*smallSize, holders[2].served, "it is on this host")
}

func TestBlocksThatAreNotReadAreNeverListedAndEndWithThePlan(t *testing.T) {
	const read = 10
	w, r := withStore(t, roomy)
	w.addHolder("a", "here")
	w.publishSmall()
	w.getInTurn(r, w.views[:read])
	require.Len(t, w.cfg.Store.Versions(), read)
	withUnread := w.cfg.Store.Usage().Cached.Disk

	w.cfg.Tasks.Stop()
	w.cfg.Tasks.Wait()
	require.Len(t, w.cfg.Store.Versions(), read)
	require.Less(t, w.cfg.Store.Usage().Cached.Disk, withUnread/2)
}

func TestABlockStaysUnreadWhileItsReadersGiveUp(t *testing.T) {
	w, r := withStore(t, roomy)
	w.addHolder("a", "here")
	w.publishSmall()
	asked := make(chan struct{}, 1)
	w.onBatch = func() {
		task.Offer(asked, struct{}{})
		<-w.cfg.Tasks.Context().Done()
	}
	for _, view := range w.views[:freeReads+1] {
		requireGets(t, r, view, w.bytes[view.Version.ID])
	}
	<-asked
	withoutUnread := w.cfg.Store.Usage().Cached

	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	for range 2 {
		_, err := r.Get(interrupted, w.views[freeReads+1])
		require.ErrorIs(t, err, block.ErrInterrupted, "each reader waits for the batch")
	}
	w.cfg.Tasks.Stop()
	w.cfg.Tasks.Wait()
	require.Equal(t, withoutUnread, w.cfg.Store.Usage().Cached)
}

func TestAPlanEndsWhenReadsPauseOrWithAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		b, view := &batcher{cfg: &w.cfg}, w.publish([]byte("only"))
		runAfter := func(pause time.Duration) *batchRun {
			time.Sleep(pause)
			b.noteRead(view)
			synctest.Wait()
			b.mu.Lock()
			defer b.mu.Unlock()
			return b.run
		}
		const step = planIdleTime - time.Millisecond
		first := runAfter(0)
		for range maxPlanAge / step {
			require.Same(t, first, runAfter(step))
		}
		runAfter(step)
		second := runAfter(step)
		require.NotSame(t, first, second)
		require.NotSame(t, second, runAfter(2*planIdleTime+time.Millisecond))
	})
}

package task_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
)

func TestGroupWaitsForItsWorkAndTakesNoneAfterStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := task.NewGroup()
		var ticks, finished atomic.Int32
		g.Every(time.Second, func() { ticks.Add(1) })
		g.Go(func() {
			<-g.Context().Done()
			time.Sleep(time.Minute)
			finished.Add(1)
		})
		time.Sleep(3500 * time.Millisecond)
		g.Stop()
		g.Go(func() { finished.Add(10) })
		g.Wait()
		require.EqualValues(t, 3, ticks.Load())
		require.EqualValues(t, 1, finished.Load())
	})
}

func TestAwaitOutlastsAnInterruptOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		interrupted, cancel := context.WithCancel(t.Context())
		cancel()
		done := make(chan struct{})
		require.ErrorIs(t, task.Await(interrupted, done), block.ErrInterrupted)
		time.AfterFunc(100*time.Millisecond, func() { close(done) })
		require.NoError(t, task.Await(interrupted, done))
	})
}

func TestPromiseIsAwaitedUntilSet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := task.NewPromise[int]()
		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, ok := p.Get(brief)
		require.False(t, ok)
		_, ok = p.Peek()
		require.False(t, ok)

		time.AfterFunc(time.Second, func() { p.Set(7) })
		got, _ := p.Get(t.Context())
		require.Equal(t, 7, got)
		got, _ = p.Peek()
		require.Equal(t, 7, got)
	})
}

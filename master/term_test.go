package master

import (
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

func TestAScanStopsWithinABatchOfTheEndOfTheTerm(t *testing.T) {
	l, visited := newBareLeader(t), 0
	require.False(t, scan(l.term, slices.Values(make([]int, 3*scanBatch)), func(int) bool {
		l.term.cancel()
		visited++
		return true
	}))
	require.Equal(t, scanBatch, visited)
}

func TestAScanLetsOthersHaveTheMutexBetweenBatches(t *testing.T) {
	l := newBareLeader(t)
	visited, seenAt := 0, -1
	endless := func(yield func(int) bool) {
		for yield(0) {
			runtime.Gosched()
		}
	}
	scan(l.term, endless, func(int) bool {
		if visited++; visited == 1 {
			l.term.spawn(func() { l.locked(func() { seenAt = visited }) })
		}
		return seenAt < 0
	})
	require.Positive(t, seenAt)
	require.Zero(t, seenAt%scanBatch)
}

func TestAScanForACallStopsWhenItsEpochEnds(t *testing.T) {
	l, visited := newBareLeader(t, "a"), 0
	a := l.register("a")
	err := scanFor(l.term, a, slices.Values(make([]int, 3)), func(int) {
		l.sessions.EndEpoch(a.Session)
		visited++
	})
	require.ErrorIs(t, err, block.ErrUnregistered)
	require.Equal(t, 1, visited)
}

func TestAWaitEndsWithItsSignalItsPatienceOrItsTerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, waiters, free := newBareLeader(t, "a"), fileWaiters{}, false
		a := l.register("a")
		wait := func() error {
			return l.term.await(a, proto.PollWait, func() <-chan struct{} {
				if free {
					return nil
				}
				return waiters.next(1)
			})
		}
		began := time.Now()
		time.AfterFunc(proto.PollWait/2, func() { l.locked(func() { waiters.wake(1) }) })
		require.ErrorIs(t, wait(), block.ErrBusy)
		require.Equal(t, proto.PollWait, time.Since(began), "a wake that changes nothing adds no patience")

		time.AfterFunc(time.Millisecond, func() { l.locked(func() { free = true; waiters.wake(1) }) })
		require.NoError(t, wait())

		time.AfterFunc(time.Millisecond, l.term.cancel)
		require.ErrorIs(t, l.term.awaitStage(a, l.term.namesOpen), block.ErrUnregistered)
	})
}

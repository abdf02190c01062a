package journal

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/bootclock"
)

// It runs by itself, since it moves the clock of the whole process.
func TestSuspendCountsAsDoubt(t *testing.T) {
	g := newSerialGroup(t)
	a, _ := g.open("a")
	b, stopB := g.open("b")
	var term *Term
	require.Eventually(t, func() bool {
		term = g.leader(a, b)
		return term.Add(Member{b.ID(), true}) == nil && term.Journal == a && term.Doubt() < time.Hour
	}, patience, time.Millisecond)
	stopB()
	bootclock.Step(time.Hour)
	require.Greater(t, term.Doubt(), time.Hour-patience)
}

// hang holds up every sync of a journal's log, as a disk that hangs does.
func hang(t *testing.T, j *Journal) (resume func()) {
	j.log.syncing.Lock()
	resume = sync.OnceFunc(j.log.syncing.Unlock)
	t.Cleanup(resume)
	return resume
}

func TestLeaderWhoseDiskHangsGivesWay(t *testing.T) {
	g, ops := newGroup(t), history()
	a, _ := g.open("a")
	b, _ := g.open("b")
	c, _ := g.open("c")
	for _, j := range []*Journal{b, c} {
		require.Eventually(t, func() bool { return g.leader(a, b, c).Add(Member{j.ID(), true}) == nil }, patience, time.Millisecond)
	}
	require.Eventually(t, func() bool { return len(b.Members())+len(c.Members()) == 6 }, patience, time.Millisecond)
	first := g.leader(a, b, c)
	others := []*Journal{}
	for _, j := range []*Journal{a, b, c} {
		if j != first.Journal {
			others = append(others, j)
		}
	}

	resume := hang(t, first.Journal)
	require.ErrorIs(t, first.Apply(ops[0]).Err, block.ErrUnreachable)
	require.Eventually(t, func() bool { return g.leader(others...).Apply(ops[0]).Err == nil }, patience, time.Millisecond)
	resume()
	require.Eventually(t, func() bool { return first.Catalog().Mark().Changes == 1 }, patience, time.Millisecond)
	require.NoError(t, first.Err())
}

func TestLoneMasterWhoseDiskHangsFailsItsCallersInTime(t *testing.T) {
	g := newGroup(t)
	require.Equal(t, entriesAtSnapshot, g.alone(func(term *Term) {
		term.timeout = minTimeout
		applyAll(t, term, history()[:snapshotAt-1])
		resume := hang(t, term.Journal)
		require.ErrorContains(t, term.Sync(), "has answered")
		resume()

		term.ahead.mu.Lock() // as a write to its file does
		require.ErrorIs(t, term.Apply(history()[snapshotAt-1]).Err, block.ErrUnreachable)
		term.ahead.mu.Unlock()
		applyAll(t, g.leader(term.Journal), history()[:snapshotAt])
	}))
}

package master

import (
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	heap0 "github.com/blockfs/blockfs/test/heap"
)

// It is not parallel, since it measures the whole heap.
func TestABlockTakesLittleMemory(t *testing.T) {
	const blocks, maxBytes = 1 << 15, 330 // maps are as empty as they get, as at a million
	l := newBareLeader(t, "a")
	a := l.register("a")
	before := heap0.Live()
	l.fill(a, blocks, block.DefaultLevel)
	size := (heap0.Live() - before) / blocks
	runtime.KeepAlive(l)
	t.Log(size, "bytes a block")
	require.LessOrEqual(t, size, maxBytes)
}

func TestADeadNodesCopiesGoAtOnceAndAreForgottenInBatches(t *testing.T) {
	t.Parallel()
	level, err := block.ParseLevel("MEMORY_ONLY")
	require.NoError(t, err)
	l := newBareLeader(t, "a")
	a, locations := l.register("a"), l.liveness.locations
	copies := l.fill(a, copiesPerSweep+100, level)
	l.locked(func() { l.liveness.endSessionLocked(a.Session) })
	queued := l.cleaner.queue.Take()
	require.Len(t, queued, copiesPerSweep)
	for _, c := range copies {
		require.Empty(t, locations.Holders(c.Version))
	}

	// The node's next run reports a copy that has not been swept yet.
	kept := copies[slices.IndexFunc(copies, func(c block.Copy) bool {
		_, swept := queued[l.term.catalog.FileOf(c.Version).Ino]
		return !swept
	})]
	require.NoError(t, l.heartbeats.copies.record(l.register("a"), []block.Copy{kept}))
	l.liveness.sweep()
	require.Len(t, l.cleaner.queue.Take(), 100-1)
	require.Equal(t, []block.NodeID{"a"}, locations.Holders(kept.Version))
	require.False(t, locations.NeedsSweep())
}

func TestAFullReportRemovesTheCopiesThatItLeavesOut(t *testing.T) {
	t.Parallel()
	l := newBareLeader(t, "a")
	copies := l.fill(l.register("a"), 3*scanBatch, block.DefaultLevel)
	l.report(l.register("a"), copies[7])
	require.Equal(t, []block.VersionID{copies[7].Version}, slices.Collect(l.liveness.locations.On("a")))
}

package index

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/test/heap"
)

func TestACopyTakesLittleMemory(t *testing.T) {
	const copies, maxBytes = 1 << 15, 200 // maps are as empty as they get, as at a million
	f := newFixture(t, copies*page, 0)
	f.onResidency = func(*File, bool, int64) {}
	before := heap.Live()
	for range copies {
		f.put(Spec{Level: memoryAndDisk}, page)
	}
	f.Changes()
	require.Equal(t, copies, f.memory.replicas.byUse.Len())
	size := (heap.Live() - before) / copies
	t.Log(size, "bytes a copy, with", f.Usage().Used, "in use") // the index must outlive the measurement
	require.LessOrEqual(t, size, maxBytes)
}

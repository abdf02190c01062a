package cleanup

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

func TestAFileIsQueuedOnce(t *testing.T) {
	q := New()
	for _, file := range []block.Ino{1, 2, 1} {
		q.Add(file)
	}
	q.Remove(2)
	require.Equal(t, map[block.Ino]struct{}{1: {}}, q.Take())
	require.Empty(t, q.Take())
}

func TestEachNodeHasItsOwnEvictionsInOrder(t *testing.T) {
	q := New()
	q.EvictedBy("a").Add(2)
	q.EvictedBy("a").Add(1)
	require.Zero(t, q.EvictedBy("b").Len())
	require.Equal(t, []*Evictions{q.EvictedBy("a")}, q.Evictions())
	require.EqualValues(t, 2, q.EvictedBy("a").Next())
	q.RemoveNode("a")
	require.Empty(t, q.Evictions())
}

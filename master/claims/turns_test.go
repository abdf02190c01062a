package claims

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

func TestFirstNodeToWaitGoesNextUnlessItStopsAsking(t *testing.T) {
	waiting, now := New(), time.Now()
	waiting.RequestTurn(1, "a", now)
	waiting.RequestTurn(1, "b", now)
	waiting.RequestTurn(2, "b", now)
	require.False(t, waiting.IsAnothersTurn(1, "a", now))
	require.True(t, waiting.IsAnothersTurn(1, "b", now))

	later := now.Add(2 * turnTerm)
	require.False(t, waiting.IsAnothersTurn(1, "b", later))

	waiting.TakeTurn(1, "a", later)
	require.Empty(t, waiting.turns)
}

func TestNodesGetTheirTurnsInOrderOfArrival(t *testing.T) {
	waiting, now := New(), time.Now()
	nodes := []block.NodeID{"a", "b", "c"}
	for _, node := range nodes {
		waiting.RequestTurn(1, node, now)
	}
	for _, next := range slices.Repeat(nodes, 2) {
		for _, node := range nodes {
			require.Equal(t, node != next, waiting.IsAnothersTurn(1, node, now))
		}
		waiting.TakeTurn(1, next, now)
		waiting.RequestTurn(1, next, now)
	}
}

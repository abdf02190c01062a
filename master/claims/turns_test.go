package claims

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestFirstNodeToWaitGoesNextUnlessItStopsAsking(t *testing.T) {
	waiting, now := New(), time.Now()
	waiting.RequestTurn(1, "a", now)
	waiting.RequestTurn(1, "b", now)
	waiting.RequestTurn(2, "b", now)
	require.False(t, waiting.IsAnothersTurn(1, "a", now))
	require.True(t, waiting.IsAnothersTurn(1, "b", now))

	waiting.TakeTurn(1, "b", now)
	require.True(t, waiting.IsAnothersTurn(1, "b", now), "a rewrite takes no turn")
	later := now.Add(2 * turnTerm)
	require.False(t, waiting.IsAnothersTurn(1, "b", later))

	waiting.TakeTurn(1, "a", later)
	require.Empty(t, waiting.turns)
}

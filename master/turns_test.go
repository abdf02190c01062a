package master

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestFirstNodeToWaitGoesNextUnlessItStopsAsking(t *testing.T) {
	waiting, now := turns{}, time.Now()
	waiting.request(1, "a", now)
	waiting.request(1, "b", now)
	waiting.request(2, "b", now)
	require.False(t, waiting.anothers(1, "a", now))
	require.True(t, waiting.anothers(1, "b", now))

	waiting.take(1, "b", now)
	require.True(t, waiting.anothers(1, "b", now), "a rewrite takes no turn")
	later := now.Add(2 * turnTerm)
	require.False(t, waiting.anothers(1, "b", later))

	waiting.take(1, "a", later)
	require.Empty(t, waiting)
}

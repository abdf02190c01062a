package master

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestIdleClaimIsInNoWritersWayButKeepsItsFileOpen(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	file := a.put("x", "DISK_ONLY").File
	requireOpen := func(want bool) {
		t.Helper()
		isOpen, err := b.Claims.IsOpen(t.Context(), file)
		require.NoError(t, err)
		require.Equal(t, want, isOpen)
	}
	requireOpen(false)
	idle := a.newClaim(file)
	idle.Exclusive, idle.Try, idle.Idle = false, true, true
	_, _, err := a.Claims.Acquire(t.Context(), idle)
	require.NoError(t, err)

	turn := b.newClaim(file)
	turn.Try = true
	require.NoError(t, b.Claims.AwaitTurn(t.Context(), file))
	_, _, err = b.Claims.Acquire(t.Context(), turn)
	require.NoError(t, err)
	require.NoError(t, b.Claims.Release(t.Context(), turn, false))
	requireOpen(true)
	require.NoError(t, a.Claims.Release(t.Context(), idle, false))
	requireOpen(false)
}

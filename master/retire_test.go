package master

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDrainedNodeWhoseLeaveIsRefusedIsNotAway(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	away := func() []string {
		status, err := a.Admin.Status(t.Context(), false)
		require.NoError(t, err)
		return status.Away
	}
	b.isolated.Store(true)
	c.inspect(func(l *Leader) { l.liveness.endSessionLocked(l.sessions.Get("b")) })
	b.Close()
	require.Equal(t, []string{"b"}, away())

	b.isolated.Store(false)
	require.NoError(t, b.Retire())
	require.Empty(t, away())
}

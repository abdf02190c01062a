package master

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

func TestANodeIsNoMasterUntilItVotes(t *testing.T) {
	m, err := newCluster(t).connect(block.Node{ID: "new", Name: "new", Master: true}, 0) // it has no journal to catch up with
	require.NoError(t, err)
	status, err := m.Admin.Status(t.Context(), false)
	require.NoError(t, err)
	require.False(t, status.Nodes[0].Master)
	require.Equal(t, "node, not yet voting", status.RoleOf(status.Nodes[0]))
}

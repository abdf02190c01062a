package master

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

func TestPlacementLeavesOutHoldersAndFailures(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, _, _ := c.join("a"), c.join("b"), c.join("c")
	level, err := block.ParseLevel("DISK_ONLY_3")
	require.NoError(t, err)
	peers, err := a.Copies.Place(t.Context(), proto.PlaceRequest{Level: level, Have: []block.NodeID{"a"}, Failed: []block.NodeID{"b", "dead"}})
	require.NoError(t, err)
	require.Len(t, peers.Nodes, 1)
	require.Equal(t, "c", peers.Nodes[0].Name)
	require.Equal(t, []block.NodeID{"b"}, peers.FailedAlive)
}

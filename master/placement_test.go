package master

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// nodeAt makes a node from a name such as "x2b": rack x, its host 2, node b there.
func nodeAt(name string) block.Node { return block.Node{Name: name, Rack: name[:1], Host: name[:2]} }

func TestReplicasGoAsFarApartAsTheyCan(t *testing.T) {
	at := func(name string) candidate { return candidate{node: nodeAt(name)} }
	for name, best := range map[string][]candidate{
		"rack, then host":                  {at("y1a"), at("x2a"), at("x1b")},
		"apart from each other too":        {{node: nodeAt("y1a"), hasBase: true}, at("x2a"), at("y1b")},
		"a doubted node is the last":       {at("x1b"), {node: nodeAt("y1a"), doubted: true}},
		"distance before room":             {{node: nodeAt("y1a"), full: true}, at("x2a")},
		"room before having the last copy": {at("y1a"), {node: nodeAt("z1a"), full: true, hasBase: true}},
	} {
		t.Run(name, func(t *testing.T) {
			var want []block.Node
			for _, c := range best {
				want = append(want, c.node)
			}
			have := []block.Node{nodeAt("x1a")}
			candidates := slices.Clone(best)
			slices.Reverse(candidates)
			require.Equal(t, want[:1], choose(slices.Clone(candidates), have, 1))
			require.Equal(t, want, choose(candidates, have, block.MaxCopies))
		})
	}
}

func TestPlacementLeavesOutHoldersAndFailures(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, _, _ := c.join("a"), c.join("b"), c.join("c")
	level, err := block.ParseLevel("DISK_ONLY_3")
	require.NoError(t, err)
	peers, err := a.Place(t.Context(), proto.PlaceRequest{Level: level, Have: []block.NodeID{"a"}, Failed: []block.NodeID{"b", "dead"}})
	require.NoError(t, err)
	require.Len(t, peers.Nodes, 1)
	require.Equal(t, "c", peers.Nodes[0].Name)
	require.Equal(t, []block.NodeID{"b"}, peers.FailedAlive)
}

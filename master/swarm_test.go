package master

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/swarms"
)

func (c *cluster) joinOn(host, name string) *member {
	m, err := c.connect(block.Node{ID: block.NodeID(name), Name: name, Host: host}, 0)
	require.NoError(c.t, err)
	return m
}

// upstream joins a swarm, and names the node to fetch from, or "" for any holder.
func (m *member) upstream(id block.VersionID) string {
	node, err := m.Copies.JoinSwarm(m.t.Context(), id)
	require.NoError(m.t, err)
	if node == nil {
		return ""
	}
	return node.Name
}

func TestSwarmIsATreeOfBoundedFanOut(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	id := c.joinOn("0", "source").put("x", "DISK_ONLY").Version
	require.Empty(t, c.joinOn("1", "first").upstream(id))
	load := map[string]int{"source": 1, "first": 0}
	for n := range 14 {
		name := fmt.Sprint("reader", n)
		upstream := c.joinOn(fmt.Sprint(n%3), name).upstream(id)
		require.Contains(t, load, upstream, "it must have come earlier")
		load[upstream]++
		require.LessOrEqual(t, load[upstream], swarms.FanOut)
		load[name] = 0
	}
}

func TestSwarmPrefersNearNodesAndForgetsThoseThatLeave(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	id := c.joinOn("0", "source").put("x", "DISK_ONLY").Version
	a, b, reader := c.joinOn("1", "a"), c.joinOn("2", "b"), c.joinOn("2", "reader")
	require.Empty(t, a.upstream(id))
	require.Equal(t, "a", b.upstream(id), "the replica is spared")
	require.Equal(t, "b", reader.upstream(id))
	b.Copies.LeaveSwarm(id)
	require.Equal(t, "a", reader.upstream(id))
	a.leave()
	require.Empty(t, reader.upstream(id))
}

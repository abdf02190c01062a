package monitor

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

func nodeAfter(name string, run uint64, uptime float64, blocks int64) proto.NodeStatus {
	count := block.Count{Blocks: blocks, Bytes: 10 * blocks}
	return proto.NodeStatus{Node: block.Node{Name: name, Run: run}, Load: proto.Load{Activity: block.Activity{
		Uptime: uptime, Sent: blocks, Hits: block.Hits{Memory: count, Remote: count},
	}}}
}

func TestRatesGoByEachNodesOwnClockAndRun(t *testing.T) {
	throughput := Between(
		[]proto.NodeStatus{nodeAfter("quick", 1, 10, 100), nodeAfter("slow", 2, 50, 0), nodeAfter("silent", 3, 9, 5), nodeAfter("restarted", 4, 1, 900), nodeAfter("gone", 5, 1, 1)},
		[]proto.NodeStatus{nodeAfter("quick", 1, 10.5, 110), nodeAfter("slow", 2, 52, 10), nodeAfter("silent", 3, 9, 5), nodeAfter("restarted", 6, 2, 1)},
	)
	sent := map[string]float64{}
	for _, n := range throughput.Nodes {
		sent[n.Name] = n.Sent
		require.Equal(t, n.Name == "silent", n.Silent, n.Name)
	}
	require.Equal(t, map[string]float64{"quick": 20, "slow": 5, "silent": 0, "restarted": 0}, sent)
	require.Equal(t, Rates{Sent: 25, MemoryHits: Rate{25, 250}, RemoteHits: Rate{25, 250}, Opened: Rate{50, 500}}, throughput.Total.Rates)
}

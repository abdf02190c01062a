package node_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node"
	"github.com/blockfs/blockfs/node/vfs"
)

func TestAnOpenCountsForTheTierThatHadTheBlock(t *testing.T) {
	c := newCluster(t)
	a, b := c.add("a"), c.add("b")
	blocks := map[string][]byte{"MEMORY_AND_DISK": random(100), "MEMORY_ONLY_SER": make([]byte, 50_000), "DISK_ONLY": random(large)}
	for level, data := range blocks {
		a.setLevel("/", level)
		a.put(level, data)
		a.requireHas(level, data)
		b.requireHas(level, data)
	}
	all := block.Count{Blocks: 3, Bytes: 50_100 + large}
	require.Equal(t, all, a.Commands().Load().Written)
	require.Equal(t, block.Hits{Memory: block.Count{Blocks: 2, Bytes: 50_100}, Disk: block.Count{Blocks: 1, Bytes: large}}, a.Commands().Load().Hits)
	require.Equal(t, block.Hits{Remote: all}, b.Commands().Load().Hits)
	require.Zero(t, b.Commands().Load().Written)

	b.requireHas("MEMORY_AND_DISK", blocks["MEMORY_AND_DISK"])
	require.Equal(t, block.Hits{Remote: all, Memory: block.Count{Blocks: 1, Bytes: 100}}, b.Commands().Load().Hits)
}

func TestOnlyNewBytesCountAsWritten(t *testing.T) {
	a := newCluster(t).add("a")
	a.put("x", random(1000))
	a.finish(a.open("x", vfs.Access{Write: true}), random(10))
	a.setLevel("x", "MEMORY_ONLY")
	abandoned := a.create("rdd_0_0")
	a.write(abandoned, random(500))
	abandoned.Writer().Abort(block.ErrIO)
	abandoned.Close()
	require.Equal(t, block.Count{Blocks: 2, Bytes: 1010}, a.Commands().Load().Written)
}

func TestEvictionsAreCountedByWhatIsLeft(t *testing.T) {
	c := newCluster(t)
	a, b := c.add("a", func(cfg *node.Config) { cfg.Memory = 3 * chunk / 2 }), c.add("b")
	data := random(chunk)
	b.put("cached", data)
	a.requireHas("cached", data)
	a.put("spilled", data)
	a.setLevel("/", "MEMORY_ONLY")
	a.put("dropped", data)
	a.put("last", data)
	evictions := a.Commands().Load().Evictions
	for _, count := range []block.Count{evictions.Cached, evictions.Spilled, evictions.Dropped} {
		require.EqualValues(t, 1, count.Blocks, "%+v", evictions)
		require.InDelta(t, chunk, count.Bytes, chunk/16)
	}
}

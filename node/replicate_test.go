package node_test

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node"
)

func at(rack, host string) func(*node.Config) {
	return func(cfg *node.Config) { cfg.Rack, cfg.Host = rack, host }
}

// requireOnDisk waits until the node's disk holds one copy, of these bytes.
func (m *member) requireOnDisk(want []byte) {
	eventually(m.t, func(t *assert.CollectT) { m.checkOnDisk(t, want) })
}

func (m *member) checkOnDisk(t require.TestingT, want []byte) {
	files := m.files(t)
	require.Len(t, files, 1)
	got, err := os.ReadFile(files[0])
	require.NoError(t, err)
	require.True(t, bytes.Equal(want, got), "node %s has the wrong bytes", m.cfg.Name)
}

func TestCloseReturnsWithEveryReplicaThatThereCanBe(t *testing.T) {
	c := newCluster(t)
	a, _, _ := c.add("a", at("x", "1")), c.add("b", at("x", "2")), c.add("c", at("y", "3"))
	for level, want := range map[string][]string{
		"MEMORY_AND_DISK": {"a replica"},
		"MEMORY_ONLY_2":   {"a replica", "c replica"},
		"DISK_ONLY_39":    {"a replica", "b replica", "c replica"},
	} {
		a.setLevel("/", level)
		a.put(level, random(100))
		require.Equal(t, want, a.copies(level))
	}
}

func TestDraftRewrittenBehindItsStreamingReplica(t *testing.T) {
	c := newCluster(t)
	a, b, data := c.add("a"), c.add("b"), random(3*chunk)
	a.setLevel("/", "DISK_ONLY_2")
	h := a.create("x")
	a.write(h, data)
	b.requireOnDisk(data)

	data = slices.Concat([]byte("changed"), data[7:chunk], make([]byte, chunk+5))
	require.NoError(t, h.Writer().WriteAt(ctx, data[:7], 0))
	require.NoError(t, h.Writer().Truncate(ctx, chunk))
	require.NoError(t, h.Writer().Truncate(ctx, int64(len(data))))
	require.NoError(t, lastClose(h))
	require.Equal(t, []string{"a replica", "b replica"}, a.copies("x"))
	b.requireOnDisk(data)
}

func TestAppendSendsOnlyWhatItAdds(t *testing.T) {
	c := newCluster(t)
	a, b, data := c.add("a"), c.add("b"), random(large)
	a.setLevel("/", "DISK_ONLY_2")
	a.put("log", data)
	before := b.status(t).Received
	a.finish(a.open("log", toAmend), []byte("tail"))
	require.EqualValues(t, len("tail"), b.status(t).Received-before)
	b.requireOnDisk(append(data, "tail"...))
}

func TestReplicaGoesElsewhereIfItsPeerStops(t *testing.T) {
	c := newCluster(t)
	a, b, far := c.add("a", at("x", "1")), c.add("b", at("x", "2")), c.add("far", at("y", "3"))
	a.setLevel("/", "DISK_ONLY_2")
	h, data := a.create("x"), random(chunk)
	a.write(h, data)
	far.requireOnDisk(data)
	far.stop()
	require.NoError(t, lastClose(h))
	require.Equal(t, []string{"a replica", "b replica"}, a.copies("x"))
	b.requireOnDisk(data)
}

func TestCloseFailsButKeepsItsCopyIfNoPeerHasRoom(t *testing.T) {
	c := newCluster(t)
	a, b, data := c.add("a"), c.add("b", budget(chunk)), random(2*chunk)
	a.setLevel("/", "DISK_ONLY_2")
	h := a.create("x")
	a.write(h, data)
	require.ErrorIs(t, lastClose(h), block.ErrNoSpace)
	b.requireHas("x", data)
	require.Equal(t, []string{"a replica"}, b.copies("x"))
}

func TestBadReplicaIsNeverServedAndIsReplaced(t *testing.T) {
	c := newCluster(t)
	a, b, data := c.add("a", at("x", "1")), c.add("b", at("y", "2")), random(2*chunk)
	a.setLevel("/", "DISK_ONLY_2")
	a.put("x", data)
	damage := func() { require.NoError(t, os.WriteFile(b.files(t)[0], random(len(data)), 0o600)) }

	b.stop()
	damage()
	b.start()
	b.requireHas("x", data)
	eventually(t, func(t *assert.CollectT) { require.Equal(t, 1, b.status(t).Copies) })
	b.requireOnDisk(data)

	near := c.add("near", at("y", "3"))
	damage()
	near.requireHas("x", data)
	near.requireOnDisk(data)
	// That cached copy is the cheapest to make a replica of, if the master hears of it in time.
	eventually(t, func(t *assert.CollectT) {
		if slices.Contains(a.copies("x"), "near replica") {
			require.Empty(t, b.files(t))
		} else {
			b.checkOnDisk(t, data)
		}
	})
}

package node_test

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

const dataName, indexName = "shuffle_1_2_0.data", "shuffle_1_2_0.index"

func indexOf(offsets ...int) (index []byte) {
	for _, offset := range offsets {
		index = binary.BigEndian.AppendUint64(index, uint64(offset))
	}
	return index
}

func (m *member) requireSlice(name string, want []byte) {
	require.EqualValues(m.t, len(want), m.stat(name).Size)
	h, err := m.Files().Opener.OpenSlice(ctx, inRoot(name))
	require.NoError(m.t, err)
	defer h.Close()
	m.requireReads(h, want)
}

func (m *member) requireNoSlice(name string, want block.Kind) {
	_, err := m.Files().Opener.OpenSlice(ctx, inRoot(name))
	require.ErrorIs(m.t, err, want, name)
}

func TestSlicesAreRangesOfTheData(t *testing.T) {
	c, data := newCluster(t), text(2*chunk)
	a, b := c.add("a"), c.add("b")
	a.put(dataName, data)
	b.requireNoSlice("shuffle_1_2_0", block.ErrNotFound)
	a.put(indexName, indexOf(0, 10, 10, chunk+5, len(data)))
	requireSlices := func(m *member) {
		m.requireSlice("shuffle_1_2_0", data[:10])
		m.requireSlice("shuffle_1_2_1", nil)
		m.requireSlice("shuffle_1_2_3", data[chunk+5:])
		m.requireSlice("shuffle_1_2_1_3", data[10:chunk+5])
		for _, name := range []string{"shuffle_1_2_4", "shuffle_1_2_0_5", "shuffle_1_2_2_2", "shuffle_1_2_3_1", "shuffle_1_3_0"} {
			m.requireNoSlice(name, block.ErrNotFound)
		}
	}
	requireSlices(a)
	requireSlices(b)
	require.Equal(t, []string{"a replica"}, b.copies(dataName))

	a.setLevel(dataName, "MEMORY_AND_DISK_SER")
	requireSlices(a)
	requireSlices(b)
}

func TestIndexMustFitItsDataAndAttempt(t *testing.T) {
	a, data := newCluster(t).add("a"), []byte("0123456789")
	a.put(dataName, data)
	a.put(indexName, indexOf(0, 10))
	for _, index := range [][]byte{indexOf(0, 5, 9), indexOf(1, 5, 10), indexOf(0, 11, 10), indexOf(0, -1, 10), indexOf(0, 5, 10)[:23], nil} {
		a.rewrite(dataName, data)
		a.rewrite(indexName, index)
		a.requireNoSlice("shuffle_1_2_0", block.ErrCorrupt)
	}
	for range 2 {
		a.rewrite(dataName, data)
		a.requireNoSlice("shuffle_1_2_0", block.ErrCorrupt)
		a.rewrite(indexName, indexOf(0, 5, 10))
		a.requireSlice("shuffle_1_2_0", data[:5])
	}
}

package node_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/blockfs/blockfs/internal/block"
)

func TestRemoteReadLeavesACachedCopy(t *testing.T) {
	c := newCluster(t)
	a, b := c.add("a"), c.add("b")
	for _, level := range []string{"MEMORY_ONLY", "DISK_ONLY"} {
		a.setLevel("/", level)
		for _, data := range [][]byte{random(1), append(make([]byte, chunk), 1), random(large)} {
			name := fmt.Sprint(level, len(data))
			a.put(name, data)
			b.requireHas(name, data)
			require.Equal(t, []string{"a replica", "b cached"}, b.copies(name))
			before := b.status(t).Received
			b.requireHas(name, data)
			require.Equal(t, before, b.status(t).Received)
		}
	}
}

func TestSmallBlocksComeWithTheirNeighbours(t *testing.T) {
	c := newCluster(t)
	a, b := c.add("a"), c.add("b")
	var blocks [][]byte
	for i := range 60 {
		blocks = append(blocks, random(100+i))
		a.put(fmt.Sprint(i), blocks[i])
	}
	_, err := b.Files().Names.List(ctx, block.Root)
	require.NoError(t, err)
	var asked int64
	cameEarly := false
	for i, data := range blocks {
		b.requireHas(fmt.Sprint(i), data)
		asked += int64(len(data))
		cameEarly = cameEarly || b.Commands().Load().Received > asked
	}
	require.True(t, cameEarly)
}

func TestSparseBlockIsMappedOnlyWhereItHasData(t *testing.T) {
	c := newCluster(t)
	a, b := c.add("a"), c.add("b")
	data := append(make([]byte, chunk), random(large)...)
	a.put("x", data)
	h := b.open("x", toRead)
	defer h.Close()
	for offset, want := range map[int64][]byte{chunk - 1: nil, chunk: data[chunk:][:9], int64(len(data)) - 2: data[len(data)-2:]} {
		got, err := h.Version().Span(ctx, offset, 9)
		require.NoError(t, err)
		require.Equal(t, want, got, "at %d", offset)
	}
}

func TestReadNeedsNoRoomForACachedCopy(t *testing.T) {
	c := newCluster(t)
	a, b := c.add("a"), c.add("b", budget(chunk))
	for name, data := range map[string][]byte{"small": random(2 * chunk), "large": random(large)} {
		a.put(name, data)
		b.requireHas(name, data)
		require.Equal(t, []string{"a replica"}, b.copies(name))
	}
}

func TestRemoteReaderKeepsARemovedVersion(t *testing.T) {
	c := newCluster(t)
	a, b, data := c.add("a"), c.add("b"), random(12*chunk)
	a.put("x", data)
	h := b.open("x", toRead)
	defer h.Close()
	a.remove("x")
	eventually(t, func(t *assert.CollectT) { require.Empty(t, a.files(t)) })

	var readers errgroup.Group
	got := make([]byte, len(data))
	for offset := 0; offset < len(data); offset += 3 * chunk {
		readers.Go(func() error {
			_, err := h.ReadAt(ctx, got[offset:][:3*chunk], int64(offset))
			return err
		})
	}
	require.NoError(t, readers.Wait())
	require.True(t, bytes.Equal(data, got))
}

func TestReadPrefersTheNearestHolderAndFailsOver(t *testing.T) {
	c := newCluster(t)
	far, near, data := c.add("far", at("x", "1")), c.add("near", at("y", "2")), random(large)
	far.setLevel("/", "MEMORY_ONLY_2")
	far.put("x", data)
	reader := c.add("reader", at("y", "3"), budget(chunk))
	sentByFar := far.status(t).Sent
	reader.requireHas("x", data)
	require.Equal(t, sentByFar, far.status(t).Sent)

	h := reader.open("x", toRead)
	defer h.Close()
	near.stop()
	reader.requireReads(h, data)
}

func TestBlockOnDiskComesBackWithItsHolder(t *testing.T) {
	c := newCluster(t)
	a, b := c.add("a"), c.add("b")
	b.put("x", []byte("kept"))
	b.put("removed meanwhile", []byte("gone"))
	b.stop()
	_, err := a.Files().Opener.Open(ctx, a.stat("x").Ino, toRead)
	require.ErrorIs(t, err, block.ErrIO)
	a.remove("removed meanwhile")

	b.start()
	a.requireHas("x", []byte("kept"))
	b.requireOnDisk([]byte("kept"))
}

package node_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node"
	"github.com/blockfs/blockfs/node/files"
)

func TestStoppedNodeKeepsItsOpenFilesButNoHalfPut(t *testing.T) {
	c := newCluster(t)
	a, b := c.add("a"), c.add("b")
	b.put("synced", []byte("head"))
	b.put("unsynced", []byte("head"))
	synced, halfPut := b.open("synced", toAmend), b.create("rdd_1_1")
	b.write(synced, []byte("tail"))
	require.NoError(t, synced.Sync(ctx))
	b.write(b.open("unsynced", toAmend), []byte("tail"))
	b.write(halfPut, []byte("half"))
	b.stop()
	b.start()

	a.requireHas("synced", []byte("headtail"))
	a.requireHas("unsynced", []byte("headtail"))
	eventually(t, func(t *assert.CollectT) {
		_, err := a.Files().Names.Lookup(ctx, inRoot("rdd_1_1"))
		require.ErrorIs(t, err, block.ErrNotFound)
	})
}

// flushAcrossAnOutage flushes a rewrite of "old", and writes on while the master
// is away for longer than the writer's timeout.
func flushAcrossAnOutage(t *testing.T) (a, b *member, h *files.Handle) {
	c := newCluster(t)
	a, b = c.add("a"), c.add("b", func(cfg *node.Config) { cfg.Timeout = 3 * time.Second })
	b.put("x", []byte("old"))
	h = b.open("x", toRewrite)
	b.write(h, []byte("one "))
	require.NoError(t, h.Writer().Flush())
	a.stop()
	_ = h.Writer().WriteAt(ctx, []byte("two "), 0) // it may fail, as the master is away
	a.start()
	eventually(t, func(t *assert.CollectT) {
		require.NoError(t, b.Files().Names.SetAttr(ctx, catalog.SetAttr{Ino: block.Root}))
	})
	return a, b, h
}

func TestDraftOutlastsAnOutageOfTheMaster(t *testing.T) {
	a, _, h := flushAcrossAnOutage(t)
	require.NoError(t, h.Writer().WriteAt(ctx, []byte("three"), 0))
	require.NoError(t, lastClose(h))
	a.requireHas("x", []byte("three"))
}

func TestWriterThatStopsAfterAnOutageLeavesAWholeVersion(t *testing.T) {
	a, b, _ := flushAcrossAnOutage(t)
	b.stop()
	b.start()
	if a.stat("x").Size == int64(len("old")) {
		a.requireHas("x", []byte("old"))
	} else {
		a.requireHas("x", []byte("one "))
	}
}

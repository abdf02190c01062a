package node_test

import (
	"context"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/write"
)

func heldPut(name string, ifMissing bool) write.PutRequest {
	return write.PutRequest{At: inRoot(name), Mode: syscall.S_IFREG | 0o644, IfMissing: ifMissing, MayWrite: func(*catalog.Entry) bool { return true }}
}

// begin starts a held put, and writes and closes its file.
func (m *member) begin(name string, data []byte) *write.HeldPut {
	h, err := m.Files().Opener.Begin(ctx, heldPut(name, false))
	require.NoError(m.t, err)
	writer, err := h.Open()
	require.NoError(m.t, err)
	m.finish(m.Files().Opener.Wrap(writer), data)
	return h
}

func TestOnlyCommitPublishesAHeldPut(t *testing.T) {
	c := newCluster(t)
	a, b := c.add("a"), c.add("b")
	a.put("x", []byte("old"))
	a.begin("x", []byte("abandoned")).Abandon()
	a.requireHas("x", []byte("old"))

	h := a.begin("x", []byte("new"))
	a.requireHas("x", []byte("old"))
	b.requireHas("x", []byte("old"))
	require.NoError(t, write.Commit(h))
	b.requireHas("x", []byte("new"))
	_, err := h.Open()
	require.ErrorIs(t, err, block.ErrNotFound)
}

func TestCommitPublishesAllOrNone(t *testing.T) {
	c := newCluster(t)
	a, b := c.add("a"), c.add("b")
	require.NoError(t, write.Commit(b.begin(dataName, []byte("first")), b.begin(indexName, indexOf(0, 5))))
	a.requireSlice("shuffle_1_2_0", []byte("first"))

	data, index := b.begin(dataName, []byte("second")), b.begin(indexName, indexOf(0, 6))
	a.remove(indexName)
	require.ErrorIs(t, write.Commit(data, index), block.ErrNotFound)
	a.requireHas(dataName, []byte("first"))
}

func TestOneCallerComputesAMissingBlock(t *testing.T) {
	c := newCluster(t)
	a, b := c.add("a"), c.add("b")
	failing := a.begin("x", []byte("half"))
	impatient, cancel := context.WithCancel(ctx)
	cancel()
	_, err := b.Files().Opener.Begin(impatient, heldPut("x", true))
	require.ErrorIs(t, err, block.ErrInterrupted)

	turns := make(chan *write.HeldPut)
	for _, m := range []*member{a, b, b} {
		go func() {
			h, err := m.Files().Opener.Begin(ctx, heldPut("x", true))
			if h == nil {
				assert.ErrorIs(t, err, write.ErrExistsAlready)
			}
			turns <- h
		}()
	}
	failing.Abandon()
	require.NoError(t, write.Commit(<-turns), "an empty result is a result")
	require.Nil(t, <-turns)
	require.Nil(t, <-turns)
	b.requireHas("x", nil)
}

func TestBeginNeedsTheRightToWriteOnlyIfItWrites(t *testing.T) {
	a := newCluster(t).add("a")
	a.put("old", []byte("old"))
	for name, ifMissing := range map[string]bool{"new": true, "old": false} {
		put := heldPut(name, ifMissing)
		put.MayWrite = func(*catalog.Entry) bool { return false }
		_, err := a.Files().Opener.Begin(ctx, put)
		require.ErrorIs(t, err, block.ErrPermission)

		put.At, put.IfMissing = inRoot("old"), true
		_, err = a.Files().Opener.Begin(ctx, put)
		require.ErrorIs(t, err, write.ErrExistsAlready)
	}
}

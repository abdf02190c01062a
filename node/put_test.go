package node_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/vfs"
)

func TestPutIsAllOrNothing(t *testing.T) {
	c := newCluster(t)
	a, b := c.add("a"), c.add("b")
	impatient, cancel := context.WithCancel(ctx)
	cancel()

	h := a.create("rdd_1_1")
	file := b.stat("rdd_1_1").Ino
	_, err := b.Files().Opener.Open(impatient, file, toRead)
	require.ErrorIs(t, err, block.ErrInterrupted, "a reader waits for the first version")
	a.finish(h, []byte("old"))

	h = b.open("rdd_1_1", toRewrite)
	b.write(h, []byte("half of the new"))
	for _, m := range c.members {
		m.requireHas("rdd_1_1", []byte("old"))
		_, err = m.Files().Opener.Open(impatient, file, toRewrite)
		require.ErrorIs(t, err, block.ErrInterrupted, "a second writer waits")
	}
	h.Writer().Abort(block.ErrIO)
	require.Error(t, lastClose(h))
	b.requireHas("rdd_1_1", []byte("old"))
}

func TestFlushThatWasNotTheLastPublishesNothing(t *testing.T) {
	c := newCluster(t)
	a, b := c.add("a"), c.add("b")
	a.setLevel("/", "MEMORY_AND_DISK_2")
	a.put("rdd_1_1", []byte("old"))

	h := a.open("rdd_1_1", toRewrite)
	a.write(h, []byte("one "))
	require.NoError(t, h.Writer().Flush())
	b.requireHas("rdd_1_1", []byte("old"))
	a.write(h, []byte("two "))
	require.True(t, h.Draft().FlushedEarly())
	require.NoError(t, h.Writer().Flush())
	a.finish(h, []byte("three"))
	b.requireHas("rdd_1_1", []byte("one two three"))
	require.Equal(t, []string{"a replica", "b replica"}, b.copies("rdd_1_1"))
}

func TestAppendsFromAllNodesTakeTurns(t *testing.T) {
	const each = 10
	c := newCluster(t)
	a, _, _ := c.add("a"), c.add("b"), c.add("c")
	a.put("log", nil)
	file := a.stat("log").Ino
	var writers errgroup.Group
	for _, m := range slices.Concat(c.members, c.members) {
		writers.Go(func() error {
			for range each {
				h, err := m.Files().Opener.Open(ctx, file, toAmend)
				if err != nil {
					return err
				}
				if err := errors.Join(h.Writer().Append(ctx, []byte(m.cfg.Name)), lastClose(h)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(t, writers.Wait())

	h, log := a.open("log", toRead), make([]byte, 1000)
	defer h.Close()
	n, err := h.ReadAt(ctx, log, 0)
	require.NoError(t, err)
	for _, m := range c.members {
		require.Equal(t, 2*each, strings.Count(string(log[:n]), m.cfg.Name))
	}
}

func TestMemoryOnlyBlocksEvictOrAreRefused(t *testing.T) {
	c := newCluster(t)
	a, b, data := c.add("a", budget(2*chunk)), c.add("b"), random(chunk)
	a.setLevel("/", "MEMORY_ONLY")
	for _, name := range []string{"first", "second", "third"} {
		a.put(name, data)
	}
	_, err := b.Files().Names.Lookup(ctx, inRoot("first"))
	require.ErrorIs(t, err, block.ErrNotFound, "a clean cache miss")

	h := a.open("second", toRewrite)
	require.ErrorIs(t, h.Writer().Append(ctx, random(2*chunk+1)), block.ErrNoSpace)
	require.ErrorIs(t, lastClose(h), block.ErrNoSpace)
	b.requireHas("second", data)
	b.requireHas("third", data)
}

func TestLevelSetDuringAnAppendKeepsTheBytes(t *testing.T) {
	a := newCluster(t).add("a")
	for _, level := range []string{"DISK_ONLY", "MEMORY_ONLY"} {
		a.put(level, []byte("head"))
		h := a.open(level, toAmend)
		a.write(h, []byte("tail"))
		a.setLevel(level, level)
		require.NoError(t, lastClose(h))
		a.requireHas(level, []byte("headtail"))
		require.Equal(t, level, a.stat(level).Level.String())
	}
}

func TestAppendGoesToTheFileThatWasFound(t *testing.T) {
	c := newCluster(t)
	a, b := c.add("a"), c.add("b")
	a.put("moved", []byte("head"))
	a.put("removed", []byte("head"))
	found := []vfs.File{b.stat("moved"), b.stat("removed")}
	require.NoError(t, a.Files().Names.Rename(ctx, catalog.Rename{From: inRoot("moved"), To: inRoot("rotated")}))
	a.remove("removed")
	for _, file := range found {
		h, err := b.Files().Opener.OpenFound(ctx, file.Entry)
		require.NoError(t, err)
		b.finish(h, []byte("tail"))
		_, err = a.Files().Names.Lookup(ctx, inRoot(file.Name))
		require.ErrorIs(t, err, block.ErrNotFound)
	}
	a.requireHas("rotated", []byte("headtail"))
}

func TestReaderKeepsTheDraftOfARemovedFile(t *testing.T) {
	a := newCluster(t).add("a")
	a.put("log", []byte("head"))
	writer := a.open("log", toAmend)
	a.write(writer, []byte("tail"))
	reader := a.open("log", toRead)
	defer reader.Close()
	a.remove("log")
	require.NoError(t, lastClose(writer))
	a.requireReads(reader, []byte("headtail"))
}

func TestCreateOnAFullDiskNeverShowsItsName(t *testing.T) {
	c := newCluster(t)
	a := c.add("a", budget(chunk))
	a.put("all", random(chunk))
	root := func() *catalog.Entry {
		file, err := a.Files().Names.Lookup(ctx, catalog.Self(block.Root))
		require.NoError(t, err)
		return file.Entry
	}
	before := root()
	for _, name := range []string{"file", "rdd_1_0"} {
		_, _, err := a.Files().Opener.Create(ctx, inRoot(name), syscall.S_IFREG|0o644, vfs.Owner{}, toRewrite)
		require.ErrorIs(t, err, block.ErrNoSpace)
		require.Equal(t, before, root())
	}

	a.setLevel("/", "MEMORY_ONLY")
	a.put("file", random(1))
}

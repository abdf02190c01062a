package node_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/vfs"
)

func TestLevelSetDuringAMoveOutlastsTheDirectorys(t *testing.T) {
	c := newCluster(t)
	a, b := c.add("a"), c.add("b")
	dir, err := a.Files().Names.Make(ctx, inRoot("dir"), syscall.S_IFDIR|0o755, vfs.Owner{}, "")
	require.NoError(t, err)
	a.setLevel("dir", "MEMORY_ONLY")
	for i := range 10 {
		name := fmt.Sprint(i)
		a.put(name, random(1<<20))
		moved := catalog.Key{Dir: dir.Ino, Name: name}
		moving, failed := errgroup.WithContext(ctx)
		moving.Go(func() error { return a.Files().Names.Rename(ctx, catalog.Rename{From: inRoot(name), To: moved}) })
		file, err := b.Files().Names.Lookup(ctx, moved)
		for errors.Is(err, block.ErrNotFound) && failed.Err() == nil {
			file, err = b.Files().Names.Lookup(ctx, moved)
		}
		require.NoError(t, cmp.Or(context.Cause(failed), err))
		require.NoError(t, b.Files().Attributes.SetLevel(ctx, file.Entry, block.DefaultLevel))
		require.NoError(t, moving.Wait())

		file, err = b.Files().Names.Lookup(ctx, moved)
		require.NoError(t, err)
		require.True(t, file.OwnLevel)
		require.Equal(t, block.DefaultLevel, file.Level)
		require.Equal(t, block.DefaultLevel, file.Version.Level)
		require.NoError(t, b.Files().Names.Remove(ctx, moved, false))
	}
	require.NoError(t, a.Files().Names.Remove(ctx, inRoot("dir"), true))
}

package catalog_test

import (
	"bytes"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

func founded(t require.TestingT) *catalog.Catalog {
	c := catalog.New()
	require.Equal(t, catalog.Result{Run: 1}, c.Apply(catalog.NewTxn(0, catalog.Op{Start: &catalog.Start{Cluster: "ours", Node: "a"}})))
	return c
}

func TestOnlyAnUpToDateCatalogAdmitsANode(t *testing.T) {
	var none catalog.Position
	require.NoError(t, catalog.New().Admit("ours", none, 0))
	require.ErrorIs(t, catalog.New().Admit("ours", none, 1), catalog.ErrOutdated)
	c := founded(t)
	now := c.Position()
	require.NoError(t, c.Admit("ours", now, 1))
	require.ErrorIs(t, c.Admit("ours", now, 2), catalog.ErrOutdated)
	require.ErrorIs(t, c.Admit("theirs", none, 0), block.ErrRefused)
	later := catalog.Position{Run: 5, Changes: now.Changes + 9}
	require.ErrorIs(t, c.Admit("ours", catalog.Position{Changes: now.Changes + 1}, 1), catalog.ErrOutdated)

	require.NoError(t, c.Recover(now, time.Now()))
	require.NoError(t, c.Admit("ours", later, 5), "a recovered catalog admits nodes that knew more")
	require.ErrorIs(t, founded(t).Admit("ours", c.Position(), 1), catalog.ErrOutdated)
}

func TestOldCopyOfACatalogNeverCatchesUp(t *testing.T) {
	start := func(c *catalog.Catalog, at int64) {
		require.NoError(t, c.Apply(&catalog.Txn{Time: at, Ops: []catalog.Op{{Start: &catalog.Start{Cluster: "ours", Node: "a"}}}}).Err)
	}
	change := func(c *catalog.Catalog) catalog.Position {
		require.NoError(t, c.Apply(catalog.NewTxn(0, catalog.Op{SetPin: &catalog.SetPin{Ino: block.Root}})).Err)
		return c.Position()
	}
	lost, old := founded(t), founded(t)
	shared, sameRun := lost.Position(), change(lost)
	start(lost, 10)
	laterRun := lost.Position()
	for at := range int64(5) {
		start(old, 20+at)
		change(old)
	}
	restored := catalog.New()
	require.NoError(t, restored.Restore(bytes.NewReader(encode(t, old.Snapshot()))))
	require.NoError(t, restored.Admit("ours", shared, 1))
	require.ErrorIs(t, restored.Admit("ours", sameRun, 1), catalog.ErrOutdated)
	require.ErrorIs(t, restored.Admit("ours", laterRun, 1), catalog.ErrOutdated)
}

func TestNames(t *testing.T) {
	require.NoError(t, catalog.CheckName(strings.Repeat("\xff", catalog.MaxName)))
	require.ErrorIs(t, catalog.CheckName(strings.Repeat("x", catalog.MaxName+1)), block.ErrNameTooLong)
	for _, name := range []string{"", ".", "..", "a/b", "a\x00"} {
		require.ErrorIs(t, catalog.CheckName(name), block.ErrInvalid, "%q", name)
	}
}

func TestAttributesAreBoundedTogether(t *testing.T) {
	c := founded(t)
	set := func(name string) error {
		return c.Apply(catalog.NewTxn(0, catalog.Op{SetXattr: &catalog.SetXattr{Ino: block.Root, Name: name, Value: make([]byte, catalog.MaxXattrs/2)}})).Err
	}
	require.NoError(t, set("user.a"))
	require.NoError(t, set("user.a"))
	require.ErrorIs(t, set("user.b"), block.ErrNoSpace)
	require.Len(t, c.Get(catalog.Self(block.Root)).Xattrs, 1)
}

func TestSetgidDirectoryPassesOnItsGroup(t *testing.T) {
	c := founded(t)
	for _, op := range []catalog.Op{
		{SetAttr: &catalog.SetAttr{Ino: block.Root, Permissions: new(uint32(0o2775)), GID: new(uint32(50))}},
		{Create: &catalog.Create{At: catalog.Key{Dir: block.Root, Name: "dir"}, Ino: 2, Mode: syscall.S_IFDIR}},
		{Create: &catalog.Create{At: catalog.Key{Dir: 2, Name: "file"}, Ino: 3, Mode: syscall.S_IFREG}},
	} {
		require.NoError(t, c.Apply(catalog.NewTxn(0, op)).Err)
	}
	e := c.Get(catalog.Self(3))
	require.EqualValues(t, 50, e.GID)
	require.EqualValues(t, syscall.S_IFREG, e.Mode)
}

func TestUnreadableSnapshotChangesNothing(t *testing.T) {
	encoded, c := encode(t, founded(t).Snapshot()), catalog.New()
	for length := range encoded {
		require.Error(t, c.Restore(bytes.NewReader(encoded[:length])), "cut to %d bytes", length)
	}
	encoded[0]++
	require.ErrorIs(t, c.Restore(bytes.NewReader(encoded)), block.ErrRefused)
	require.Empty(t, entries(c))
	require.Empty(t, c.Nodes())
}

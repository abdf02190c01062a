package catalog_test

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

var refused = catalog.Op{Remove: &catalog.Remove{At: inRoot("missing")}}

// contents is all that a catalog that has had some of history shows of itself.
type contents struct {
	Entries   []*catalog.Entry
	ByIno     map[block.Ino]*catalog.Entry
	Files     map[block.VersionID]*catalog.Entry
	Kept      map[block.VersionID]bool
	Fallbacks []catalog.Fallback
	Expired   []block.Ino
	HasPins   bool
	Nodes     map[block.NodeID]string
	Absences  map[block.NodeID]uint64
	Cluster   block.ClusterID
	Position  catalog.Position
	Size      int // of a snapshot, which also shows the files that are taken
}

func contentsOf(t *testing.T, c *catalog.Catalog) contents {
	const maxID = 40
	all := contents{
		Entries: entryList(c), Fallbacks: c.Fallbacks(), Expired: slices.Collect(c.Expired(time.Unix(1, 0))), HasPins: c.HasPins(),
		Nodes: c.Nodes(), Absences: c.Absences(), Cluster: c.Cluster(), Position: c.Position(), Size: len(encode(t, c.Snapshot())),
		ByIno: map[block.Ino]*catalog.Entry{}, Files: map[block.VersionID]*catalog.Entry{}, Kept: map[block.VersionID]bool{},
	}
	for id := range block.VersionID(maxID) {
		all.ByIno[block.Ino(id)], all.Files[id], all.Kept[id] = c.Get(catalog.Self(block.Ino(id))), c.FileOf(id), c.Keeps(id)
	}
	return all
}

// history has every kind of operation, so this takes back each, alone and in every run of them.
func TestRefusedTransactionTakesBackEveryKindOfOperation(t *testing.T) {
	all, c := history(), catalog.New()
	for first, next := range all {
		before := contentsOf(t, c)
		var ops []catalog.Op
		for last, txn := range all[first:] {
			ops = append(ops, txn.Ops...)
			result := c.Apply(&catalog.Txn{ID: 1, Time: next.Time, Ops: append(slices.Clone(ops), refused)})
			require.ErrorIs(t, result.Err, block.ErrNotFound)
			require.Equal(t, catalog.Result{Err: result.Err}, result)
			require.Equal(t, before, contentsOf(t, c), "transactions %d to %d", first, first+last)
		}
		require.NoError(t, c.Apply(next).Err)
	}
	require.Equal(t, contentsOf(t, catalogAfter(t, all)), contentsOf(t, c))
}

func TestTransactionIsOneChangeAndTakesEffectOnce(t *testing.T) {
	c, version := founded(t), block.Version{ID: 3, Level: block.DefaultLevel}
	put := catalog.NewTxn(7,
		catalog.Op{Create: &catalog.Create{At: inRoot("f"), Ino: 2, Mode: syscall.S_IFREG}},
		catalog.Op{Prepare: &catalog.Prepare{Ino: 2, Pending: catalog.Pending{Version: version}}},
		catalog.Op{Resolve: &catalog.Resolve{Ino: 2, Version: version.ID, Publish: true}},
	)
	require.Equal(t, []catalog.Key{inRoot("f"), catalog.Self(block.Root), catalog.Self(2)}, put.Touches())
	changes := c.Position().Changes
	for range 2 {
		require.Zero(t, c.Apply(put))
		require.Equal(t, version, c.Get(inRoot("f")).Version)
		require.Equal(t, changes+1, c.Position().Changes)
	}
}

func TestVersionThatALaterOperationPreparesAgainIsNotDropped(t *testing.T) {
	f := newFixture(t)
	id, file := f.prepare(target, onDisk()), f.Get(target)
	result := f.try(
		catalog.Op{Resolve: &catalog.Resolve{Ino: file.Ino, Version: id}},
		catalog.Op{Prepare: &catalog.Prepare{Ino: file.Ino, Pending: *file.Pending}},
	)
	require.NoError(t, result.Err)
	require.Empty(t, result.Dropped)
	require.True(t, f.Has(id))
}

func TestOnlyWhatFreesRoomCannotWait(t *testing.T) {
	truncate := catalog.Op{SetAttr: &catalog.SetAttr{Mtime: new(int64(1))}}
	chmod := catalog.Op{SetAttr: &catalog.SetAttr{Permissions: new(uint32(0))}}
	require.False(t, catalog.NewTxn(0, refused, truncate).CanWait())
	require.True(t, catalog.NewTxn(0, refused, chmod).CanWait())
	require.True(t, catalog.NewTxn(0, catalog.Op{Create: &catalog.Create{}}).CanWait())
}

func TestRecreatedFileHasItsAttributesAgain(t *testing.T) {
	f := newFixture(t)
	f.do(
		catalog.Op{Create: &catalog.Create{At: target, Ino: 2, Mode: syscall.S_IFREG | 0o640, UID: 3, GID: 4, FirstPut: true}},
		catalog.Op{SetXattr: &catalog.SetXattr{Ino: 2, Name: "user.x", Value: []byte("y")}},
		catalog.Op{SetLevel: &catalog.SetLevel{Ino: 2, Level: diskOnly2, Own: true}},
		catalog.Op{SetTTL: &catalog.SetTTL{Ino: 2, TTL: instant}},
		catalog.Op{SetPin: &catalog.SetPin{Ino: 2, Pinned: true}},
	)
	want := *f.Get(target)
	f.do(catalog.Op{Remove: &catalog.Remove{At: target}})
	f.do(catalog.Op{SetAttr: &catalog.SetAttr{Ino: block.Root, Permissions: new(uint32(0o2775)), GID: new(uint32(50))}})
	f.do(catalog.Op{Create: catalog.Recreate(&want)})
	want.Mtime, want.Ctime, want.Written = f.now, f.now, f.now
	require.Equal(t, &want, f.Get(target))
}

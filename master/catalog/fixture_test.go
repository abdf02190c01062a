package catalog_test

import (
	"bytes"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// fixture is a catalog whose transactions are a nanosecond apart.
type fixture struct {
	*catalog.Catalog
	t    require.TestingT
	now  int64             // also the id of whatever is made next
	seen *catalog.Observed // goes with each Resolve and Rename
}

func newFixture(t require.TestingT) *fixture {
	return &fixture{Catalog: founded(t), t: t, now: 100, seen: &catalog.Observed{Holders: []block.NodeID{"a"}}}
}

func inRoot(name string) catalog.Key { return catalog.Key{Dir: block.Root, Name: name} }

// try applies a transaction, and checks that it announces all that it changes.
func (f *fixture) try(ops ...catalog.Op) catalog.Result {
	f.now++
	txn := &catalog.Txn{Time: f.now, Ops: ops}
	f.ListLinked(txn)
	before := f.Snapshot()
	result := f.Apply(txn)
	requireTouched(f.t, txn, before, f.Snapshot())
	requireTouched(f.t, txn, f.Snapshot(), before)
	return result
}

func (f *fixture) do(ops ...catalog.Op) { require.NoError(f.t, f.try(ops...).Err) }

func (f *fixture) create(at catalog.Key, mode uint32) block.Ino {
	f.do(catalog.Op{Create: &catalog.Create{At: at, Ino: block.Ino(f.now), Mode: mode}})
	return f.Get(at).Ino
}

// prepare makes a new version pending, and its file if there is none.
func (f *fixture) prepare(at catalog.Key, pending catalog.Pending) block.VersionID {
	if f.Get(at) == nil {
		f.create(at, syscall.S_IFREG)
	}
	pending.Version.ID = block.VersionID(f.now)
	f.do(catalog.Op{Prepare: &catalog.Prepare{Ino: f.Get(at).Ino, Pending: pending}})
	return pending.Version.ID
}

func (f *fixture) publish(id block.VersionID) {
	f.do(catalog.Op{Resolve: &catalog.Resolve{Ino: f.FileOf(id).Ino, Version: id, Publish: true, Observed: f.seen}})
}

func (f *fixture) put(at catalog.Key) *catalog.Entry {
	f.publish(f.prepare(at, catalog.Pending{}))
	return f.Get(at)
}

func (f *fixture) changeLevel(at catalog.Key) {
	f.publish(f.prepare(at, catalog.Pending{SameBytes: true}))
}

func (f *fixture) rename(from, to catalog.Key) {
	f.do(catalog.Op{Rename: &catalog.Rename{From: from, To: to, Observed: f.seen}})
}

// restore goes through a snapshot, so that the indexes are built again.
func (f *fixture) restore() {
	encoded := encode(f.t, f.Snapshot())
	f.Catalog = catalog.New()
	require.NoError(f.t, f.Restore(bytes.NewReader(encoded)))
}

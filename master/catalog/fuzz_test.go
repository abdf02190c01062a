package catalog_test

import (
	"bytes"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/codec"
	"github.com/blockfs/blockfs/master/catalog"
)

// sampleRecords encodes a short history of a directory and a block.
func sampleRecords(t require.TestingT) (records []byte) {
	const dir, file, version = 2, 3, 4
	inDir := catalog.Key{Dir: dir, Name: "shuffle_1_1_0.data"}
	pending := catalog.Pending{Version: block.Version{ID: version, Level: block.DefaultLevel, Size: 1, Sums: block.MakeSums(1)}}
	ops := []catalog.Op{
		{Create: &catalog.Create{At: inRoot("d"), Ino: dir, Mode: syscall.S_IFDIR}},
		{SetTTL: &catalog.SetTTL{Ino: dir, TTL: &block.TTL{Text: "1s", Span: 1e9}}},
		{Create: &catalog.Create{At: inRoot("f"), Ino: file, Mode: syscall.S_IFREG}},
		{Prepare: &catalog.Prepare{Ino: file, Pending: pending}},
		{Resolve: &catalog.Resolve{Ino: file, Version: version, Publish: true}},
		{Rename: &catalog.Rename{From: inRoot("f"), To: inDir}},
		{Start: &catalog.Start{Cluster: "ours", Node: "b", Name: "b"}},
		{SetXattr: &catalog.SetXattr{Ino: file, Name: "user.a", Value: []byte("b")}},
		{SetAttr: &catalog.SetAttr{Ino: file, Permissions: new(uint32(0o600))}},
		{SetLevel: &catalog.SetLevel{Ino: dir, Level: block.DefaultLevel, Own: true}},
		{SetPin: &catalog.SetPin{Ino: dir}},
		{Link: &catalog.Link{Ino: file, At: inRoot("g")}},
		{Link: &catalog.Link{Ino: file, At: inRoot("h")}},
		{Remove: &catalog.Remove{At: inRoot("g"), Linked: catalog.LinkedFiles{file}}},
		{RemoveGroup: &catalog.RemoveGroup{Dir: dir}},
		{Remove: &catalog.Remove{At: inRoot("d"), Dir: true}},
	}
	for i, ops := range [][]catalog.Op{ops[:1], ops[1:3], ops[3:4], ops[4:5], ops[5:6], ops[6:7], ops[7:11], ops[11:14], ops[14:15], ops[15:]} {
		record, err := codec.Marshal(catalog.Txn{ID: uint64(i), Time: 1, Ops: ops})
		require.NoError(t, err)
		records = append(records, record...)
	}
	return records
}

// replay applies records until one cannot be decoded. One that is refused must
// change nothing.
func replay(t require.TestingT, c *catalog.Catalog, records []byte) {
	for {
		txn, rest, err := codec.Next[catalog.Txn](records)
		records = rest
		if err != nil {
			return
		}
		if before := entries(c); c.Apply(&txn).Err != nil {
			require.Equal(t, before, entries(c))
		}
	}
}

func requireRestorable(t require.TestingT, c *catalog.Catalog) {
	restored := catalog.New()
	require.NoError(t, restored.Restore(bytes.NewReader(encode(t, c.Snapshot()))))
	require.Len(t, entries(restored), len(entries(c)))
	for e := range c.Snapshot().Entries() {
		twin := restored.Get(e.Key())
		require.NotNil(t, twin)
		require.Equal(t, e.Ino, twin.Ino)
		require.Equal(t, e.Weight(), twin.Weight())
	}
}

// No history leads to a catalog that a master could not start from.
func FuzzRecords(f *testing.F) {
	f.Add(sampleRecords(f))
	f.Fuzz(func(t *testing.T, records []byte) {
		c := founded(t)
		replay(t, c, records)
		requireRestorable(t, c)
	})
}

// A snapshot is refused whole, or gives a catalog that can be worked on and saved.
func FuzzSnapshot(f *testing.F) {
	c, records := founded(f), sampleRecords(f)
	f.Add(encode(f, c.Snapshot()))
	replay(f, c, records)
	f.Add(encode(f, c.Snapshot()))
	f.Fuzz(func(t *testing.T, snapshot []byte) {
		c := catalog.New()
		if c.Restore(bytes.NewReader(snapshot)) != nil {
			require.Empty(t, entries(c))
			return
		}
		requireRestorable(t, c)
		replay(t, c, records)
		requireRestorable(t, c)
	})
}

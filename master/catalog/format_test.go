package catalog_test

import (
	"bytes"
	"encoding/hex"
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// The fixtures are records and snapshots in the released formats and the current ones. A failure
// here means that stored data can no longer be read, and making the fixtures again would only hide it.
// A new kind of operation goes in a transaction at the end of history, and gets its record with
//
//	go test ./master/catalog -run StillDecode -add-fixtures
var addFixtures = flag.Bool("add-fixtures", false, "write the fixtures that testdata lacks")

const (
	recordsFile  = "testdata/format%d-records.hex" // one a line
	snapshotFile = "testdata/format%d-snapshot.hex"
	// snapshotAt is how much of history the snapshot of format 2 holds. Later ones hold it all.
	snapshotAt = 24
	// format1Ops is how much of history can be written in format 1.
	format1Ops = 34

	diskOnly2 block.Level = 0x202
)

var (
	published = block.Version{ID: 21, Size: 5, Level: diskOnly2, Sums: block.Sums("12345678")}
	pending   = catalog.Pending{
		Version: block.Version{ID: 22, Size: 6, Level: diskOnly2, Sums: block.Sums("87654321"), Uncompressed: 60},
		Mtime:   66, SameBytes: true, Needs: 21,
	}
	mapData, mapIndex = block.Version{ID: 23, Level: diskOnly2}, block.Version{ID: 24, Level: diskOnly2}
	instant           = &block.TTL{Text: "1ns", Span: time.Nanosecond}
)

// history sets every field of every kind of operation.
func history() (txns []*catalog.Txn) {
	root := func(name string) catalog.Key { return catalog.Key{Dir: block.Root, Name: name} }
	ops := []catalog.Op{
		{Start: &catalog.Start{Cluster: "cluster", Node: "node", Name: "a", UID: 1, GID: 2}},
		{Create: &catalog.Create{At: root("dir"), Ino: 2, Mode: syscall.S_IFDIR | 0o750, UID: 3, GID: 4}},
		{SetLevel: &catalog.SetLevel{Ino: 2, Level: diskOnly2, Own: true}},
		{Create: &catalog.Create{At: root("temp"), Ino: 3, Mode: syscall.S_IFREG | 0o644}},
		{Prepare: &catalog.Prepare{Ino: 3, Pending: catalog.Pending{Version: published, Mtime: 55}}},
		{Resolve: &catalog.Resolve{Ino: 3, Version: 21, Publish: true}},
		{SetAttr: &catalog.SetAttr{
			Ino: 3, Permissions: new(uint32(0o600)), UID: new(uint32(0)), GID: new(uint32(5)),
			Atime: new(int64(-1)), Mtime: new(int64(1 << 60)), DropPrivileges: true,
		}},
		{SetXattr: &catalog.SetXattr{Ino: 3, Name: "user.gone", MustBeNew: true}},
		{SetXattr: &catalog.SetXattr{Ino: 3, Name: "user.gone", Remove: true, MustExist: true}},
		{SetXattr: &catalog.SetXattr{Ino: 3, Name: "user.x", Value: []byte("y")}},
		{Rename: &catalog.Rename{From: root("temp"), To: root("link"), NoReplace: true}},
		{Create: &catalog.Create{At: root("file"), Ino: 4, Mode: syscall.S_IFLNK | 0o777, Target: "file"}},
		{Rename: &catalog.Rename{From: root("file"), To: root("link"), Exchange: true}},
		{Prepare: &catalog.Prepare{Ino: 3, Pending: pending, OnlyOver: new(block.VersionID(21))}},
		{Create: &catalog.Create{At: catalog.Key{Dir: 2, Name: "rdd_1_2"}, Ino: 5, Mode: syscall.S_IFREG, FirstPut: true}},
		{Start: &catalog.Start{Cluster: "cluster", Node: "peer", Name: "b"}},
		{SetTTL: &catalog.SetTTL{Ino: 2, TTL: instant}},
		{SetPin: &catalog.SetPin{Ino: 2, Pinned: true}},
		{Create: &catalog.Create{At: catalog.Key{Dir: 2, Name: "shuffle_1_2_0.data"}, Ino: 6, Mode: syscall.S_IFREG, Empty: true}},
		{Prepare: &catalog.Prepare{Ino: 6, Pending: catalog.Pending{Version: mapData}}},
		{Resolve: &catalog.Resolve{Ino: 6, Version: 23, Publish: true}},
		{Create: &catalog.Create{At: catalog.Key{Dir: 2, Name: "shuffle_1_2_0.index"}, Ino: 7, Mode: syscall.S_IFREG}},
		{Prepare: &catalog.Prepare{Ino: 7, Pending: catalog.Pending{Version: mapIndex}}},
		{Resolve: &catalog.Resolve{Ino: 7, Version: 24, Publish: true}},

		{Resolve: &catalog.Resolve{Ino: 3, Version: 22}},
		{Remove: &catalog.Remove{At: root("file"), Only: &catalog.FileVersion{File: 3, Version: 21}}},
		{Remove: &catalog.Remove{At: catalog.Key{Dir: 2, Name: "shuffle_1_2_0.index"}, IfExpired: true}},
		{RemoveGroup: &catalog.RemoveGroup{Dir: 2, Group: block.Group{Family: block.Shuffles, Number: 1}, Owner: new(uint32(0))}},
		{Remove: &catalog.Remove{At: catalog.Key{Dir: 2, Name: "rdd_1_2"}}},
		{Remove: &catalog.Remove{At: root("dir"), Dir: true}},
		{Forget: &catalog.Forget{Node: "peer"}},
		{Create: &catalog.Create{At: root("synced"), Ino: 8, Mode: syscall.S_IFREG}},
		{Prepare: &catalog.Prepare{Ino: 8, Pending: catalog.Pending{Version: block.Version{ID: 25, Level: diskOnly2}, Synced: true}}},
		{MarkSynced: &catalog.MarkSynced{File: 8, Version: 25}},

		{Create: &catalog.Create{At: root("log"), Ino: 9, Mode: syscall.S_IFREG, Attributes: &catalog.Attributes{GID: 7, Level: diskOnly2}}},
		{Prepare: &catalog.Prepare{Ino: 9, Pending: catalog.Pending{Version: block.Version{ID: 26, Level: diskOnly2, Size: 5, Sums: published.Sums}}}},
		{Resolve: &catalog.Resolve{Ino: 9, Version: 26, Publish: true, Observed: &catalog.Observed{Rewritten: 23}}},
		{Prepare: &catalog.Prepare{
			Ino: 9, Pending: catalog.Pending{Version: block.Version{ID: 27, Level: diskOnly2, Size: 3 * block.ChunkSize}},
			Diff: &catalog.SumsDiff{Base: 26, Changed: []catalog.SumsRange{{First: 2, Sums: pending.Version.Sums}}},
		}},
		{Resolve: &catalog.Resolve{Ino: 9, Version: 27, Publish: true, Observed: &catalog.Observed{Holders: []block.NodeID{"node"}}}},
		{Prepare: &catalog.Prepare{Ino: 9, Pending: catalog.Pending{Version: block.Version{ID: 28, Level: diskOnly2}}}},
		{Resolve: &catalog.Resolve{Ino: 9, Version: 28, Publish: true, Observed: &catalog.Observed{Syncing: 27}}},
		{ConfirmSync: &catalog.ConfirmSync{Versions: []block.VersionID{27}, Unwritten: []block.Ino{8}}},
		{Revert: &catalog.Revert{File: 9, Version: 28}},
		{Create: &catalog.Create{At: root("log.new"), Ino: 10, Mode: syscall.S_IFREG}},
		{Rename: &catalog.Rename{From: root("log.new"), To: root("log"), Observed: &catalog.Observed{Holders: []block.NodeID{"node"}}}},
		{MarkDraft: &catalog.MarkDraft{File: 10, Node: "node"}},
		{MarkDraft: &catalog.MarkDraft{File: 10, Node: "peer", Clear: true}},
		{MarkAbsent: &catalog.MarkAbsent{Nodes: []block.NodeID{"peer"}}},
	}
	for i, op := range ops {
		txns = append(txns, &catalog.Txn{ID: uint64(100 + i), Time: int64(i + 1), Ops: []catalog.Op{op}})
	}
	// Several operations, which leave a fallback with a Next.
	return append(txns, &catalog.Txn{ID: 200, Time: 100, Ops: []catalog.Op{
		{Create: &catalog.Create{At: root("rdd_2_2"), Ino: 11, Mode: syscall.S_IFREG, FirstPut: true, Attributes: &catalog.Attributes{
			GID: 7, Atime: 8, Xattrs: map[string][]byte{"user.x": []byte("y")}, Level: diskOnly2, TTL: instant, OwnLevel: true, OwnTTL: true, Pinned: true,
		}}},
		{SetLevel: &catalog.SetLevel{Ino: 11, Level: block.DefaultLevel, UnlessOwn: true}},
		{Prepare: &catalog.Prepare{Ino: 10, Pending: catalog.Pending{Version: block.Version{ID: 29, Level: diskOnly2}}, UnlessOwn: true}},
		{Resolve: &catalog.Resolve{Ino: 10, Version: 29, Publish: true, Observed: &catalog.Observed{}}},
		{Prepare: &catalog.Prepare{Ino: 10, Pending: catalog.Pending{Version: block.Version{ID: 30, Level: diskOnly2}}}},
		{Resolve: &catalog.Resolve{Ino: 10, Version: 30, Publish: true, Observed: &catalog.Observed{Syncing: 29, Holders: []block.NodeID{"node"}}}},
		{MarkDraft: &catalog.MarkDraft{File: 10, Node: "node"}},
	}}, &catalog.Txn{ID: 201, Time: 101, Ops: []catalog.Op{
		{SetAtomicity: &catalog.SetAtomicity{Ino: 10, Atomicity: catalog.Atomic}},
		{Create: &catalog.Create{At: root("rdd_3_3"), Ino: 12, Mode: syscall.S_IFREG, Attributes: &catalog.Attributes{Atomicity: catalog.NotAtomic}}},
	}}, &catalog.Txn{ID: 202, Time: 102, Ops: []catalog.Op{
		{Link: &catalog.Link{Ino: 8, At: root("rdd_4_4"), Observed: &catalog.Observed{}}},
		{Link: &catalog.Link{Ino: 8, At: root("second")}},
		{Link: &catalog.Link{Ino: 8, At: root("third")}},
		{RemoveGroup: &catalog.RemoveGroup{Dir: block.Root, Group: block.Group{Family: block.RDDs, Number: 4}, Linked: catalog.LinkedFiles{8}}},
		{Remove: &catalog.Remove{At: root("synced"), Linked: catalog.LinkedFiles{8}}},
		{Rename: &catalog.Rename{From: root("third"), To: root("synced"), Linked: catalog.LinkedFiles{8}}},
		{Create: &catalog.Create{At: root("null"), Ino: 13, Mode: syscall.S_IFCHR, Rdev: 0x103}},
	}}, &catalog.Txn{ID: 203, Time: 103, Ops: []catalog.Op{
		{MarkClosed: &catalog.MarkClosed{File: 12, Node: "peer"}},
		{Create: &catalog.Create{At: root("open.log"), Ino: 14, Mode: syscall.S_IFREG, Empty: true, OpenOn: "node"}},
		{Prepare: &catalog.Prepare{Ino: 14, Pending: catalog.Pending{Version: block.Version{ID: 31, Level: diskOnly2}, OpenOn: "node"}}},
	}})
}

// entriesAtSnapshot sets every field of an entry.
var entriesAtSnapshot = []*catalog.Entry{
	{
		Dirent: catalog.Dirent{Ino: 1},
		Inode:  catalog.Inode{Mode: syscall.S_IFDIR | 0o755, UID: 1, GID: 2, Atime: 1, Mtime: 13, Ctime: 13, Children: 3, Subdirs: 1},
	},
	{
		Dirent: catalog.Dirent{Ino: 2, Parent: 1, Name: "dir"},
		Inode:  catalog.Inode{Mode: syscall.S_IFDIR | 0o750, UID: 3, GID: 4, Atime: 2, Mtime: 22, Ctime: 22, Level: diskOnly2, OwnLevel: true, TTL: instant, OwnTTL: true, Pinned: true, BytesID: 2, Children: 3},
	},
	{
		Dirent: catalog.Dirent{Ino: 3, Parent: 1, Name: "file"},
		Inode:  catalog.Inode{Mode: syscall.S_IFREG | 0o600, GID: 5, Atime: -1, Mtime: 1 << 60, Ctime: 13, Xattrs: map[string][]byte{"user.x": []byte("y")}, Level: diskOnly2, BytesID: 21, Written: 6, Version: published, Pending: &pending},
	},
	{
		Dirent: catalog.Dirent{Ino: 4, Parent: 1, Name: "link"},
		Inode:  catalog.Inode{Mode: syscall.S_IFLNK | 0o777, Atime: 12, Mtime: 12, Ctime: 13, BytesID: 4, Target: "file"},
	},
	{
		Dirent: catalog.Dirent{Ino: 5, Parent: 2, Name: "rdd_1_2"},
		Inode:  catalog.Inode{Mode: syscall.S_IFREG, Atime: 15, Mtime: 15, Ctime: 15, Level: diskOnly2, Written: 15, FirstPut: true},
	},
	{
		Dirent: catalog.Dirent{Ino: 6, Parent: 2, Name: "shuffle_1_2_0.data"},
		Inode:  catalog.Inode{Mode: syscall.S_IFREG, Atime: 19, Ctime: 21, Level: diskOnly2, TTL: instant, BytesID: 23, Written: 21, Version: mapData},
	},
	{
		Dirent: catalog.Dirent{Ino: 7, Parent: 2, Name: "shuffle_1_2_0.index"},
		Inode:  catalog.Inode{Mode: syscall.S_IFREG, Atime: 22, Ctime: 24, Level: diskOnly2, TTL: instant, BytesID: 24, Written: 24, PairedWith: 23, Version: mapIndex},
	},
}

func entryList(c *catalog.Catalog) []*catalog.Entry { return slices.Collect(c.Snapshot().Entries()) }

func catalogAfter(t *testing.T, txns []*catalog.Txn) *catalog.Catalog {
	t.Helper()
	c := catalog.New()
	for _, txn := range txns {
		require.NoError(t, c.Apply(txn).Err)
	}
	return c
}

// fixtures reads a file's lines. Of the current encodings, it may add those
// that come after them.
func fixtures(t *testing.T, path string, current ...[]byte) (stored [][]byte) {
	t.Helper()
	text, _ := os.ReadFile(path) // a missing file has no lines
	lines := strings.Fields(string(text))
	if *addFixtures {
		for _, data := range current[len(lines):] {
			lines = append(lines, hex.EncodeToString(data))
		}
		require.NoError(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644))
	}
	require.Len(t, lines, len(current), path)
	for _, line := range lines {
		data, err := hex.DecodeString(line)
		require.NoError(t, err)
		stored = append(stored, data)
	}
	return stored
}

func TestRecordsOfEveryFormatStillDecode(t *testing.T) {
	all := history()
	for format, txns := range map[byte][]*catalog.Txn{1: all[:format1Ops], catalog.Format: all} {
		var current [][]byte
		for _, txn := range txns {
			record, err := catalog.EncodeRecord(txn)
			require.NoError(t, err)
			current = append(current, record)
		}
		for i, stored := range fixtures(t, fmt.Sprintf(recordsFile, format), current...) {
			require.Equal(t, format, stored[0])
			for _, record := range [][]byte{stored, current[i]} {
				txn, err := catalog.DecodeRecord(record)
				require.NoError(t, err)
				require.Equal(t, txns[i], txn)
			}
		}
	}
	require.Equal(t, entriesAtSnapshot, entryList(catalogAfter(t, all[:snapshotAt])), "the same log must make the same catalog")
	require.Equal(t, "DISK_ONLY_2", diskOnly2.String())
}

// restoreFixture reads the stored snapshot of a format, which holds so much of history.
func restoreFixture(t *testing.T, format byte, txns int) *catalog.Catalog {
	t.Helper()
	var current bytes.Buffer
	require.NoError(t, catalogAfter(t, history()[:txns]).Snapshot().Encode(&current))
	stored := fixtures(t, fmt.Sprintf(snapshotFile, format), current.Bytes())[0]
	require.Equal(t, format, stored[0])
	c := catalog.New()
	require.NoError(t, c.Restore(bytes.NewReader(stored)))
	return c
}

func TestSnapshotOfFormat2StillDecodes(t *testing.T) {
	c := restoreFixture(t, 2, snapshotAt)
	require.Zero(t, c.Apply(history()[1]), "a transaction that is remembered")
	require.Equal(t, entriesAtSnapshot, entryList(c))
	require.Equal(t, map[block.NodeID]string{"node": "a", "peer": "b"}, c.Nodes())
	require.NoError(t, c.Admit("cluster", catalog.Position{}, 2))
	require.Error(t, c.Admit("cluster", catalog.Position{}, 3))

	replayed := catalogAfter(t, history()[:snapshotAt])
	require.Equal(t, replayed.Position().Changes, c.Position().Changes)
	for _, txn := range history()[snapshotAt:] {
		require.Equal(t, replayed.Apply(txn), c.Apply(txn))
	}
	require.Equal(t, entryList(replayed), entryList(c))
}

// The release wrote this backup of a cluster that had been recovered, so its header has every field.
func TestHeaderOfTheReleasesBackupIsMigrated(t *testing.T) {
	backup, err := os.ReadFile("testdata/format2-backup.s2")
	require.NoError(t, err)
	f := newFixture(t)
	require.NoError(t, f.Restore(s2.NewReader(bytes.NewReader(backup))))
	f.restore()

	known := catalog.Position{Generation: 1799074714, Run: 32775, Changes: 282, Started: 1799074718582117374, Recovered: 32771} // by one of its nodes
	require.NoError(t, f.Admit("nebazggihghknnftpvkvoy3sav", known, known.Run))
	known.Changes = f.Position().Changes
	require.Equal(t, known, f.Position())
	require.Len(t, f.Nodes(), 3)

	dir := block.Root
	for _, name := range []string{"closed", "in-snapshot", "shuffle"} {
		dir = f.Get(catalog.Key{Dir: dir, Name: name}).Ino
	}
	data, index := catalog.Key{Dir: dir, Name: "shuffle_0_1_0.data"}, catalog.Key{Dir: dir, Name: "shuffle_0_1_0.index"}
	require.True(t, catalog.Paired(f.Get(data), f.Get(index)))
	f.seen = nil // so that only the data file's being taken can keep them apart
	f.put(index)
	require.False(t, catalog.Paired(f.Get(data), f.Get(index)))
}

func TestSnapshotOfFormat3StillDecodes(t *testing.T) {
	c, replayed := restoreFixture(t, 3, len(history())), catalogAfter(t, history())
	require.Equal(t, slices.Collect(replayed.All()), slices.Collect(c.All()))
	require.Equal(t, replayed.Fallbacks(), c.Fallbacks())
	require.Equal(t, replayed.Absences(), c.Absences())
	require.Equal(t, replayed.Position(), c.Position())
	require.Equal(t, replayed.Nodes(), c.Nodes())
	require.EqualValues(t, "node", c.Get(catalog.Self(10)).SyncedDraft)

	fallback, _ := c.FallbackOf(10)
	sums := block.Sums("12345678........87654321")
	sums.Set(1, block.HoleSum())
	require.Equal(t, block.Version{ID: 27, Level: diskOnly2, Size: 3 * block.ChunkSize, Sums: sums}, fallback.Entry.Version)
	require.EqualValues(t, 29, fallback.Next.Version.ID)

	var current bytes.Buffer
	require.NoError(t, c.Snapshot().Encode(&current))
	require.EqualValues(t, 3, current.Bytes()[0], "a new format needs a fixture of its own")
	for _, format := range []byte{1, 4} {
		current.Bytes()[0] = format
		require.ErrorContains(t, catalog.New().Restore(bytes.NewReader(current.Bytes())), fmt.Sprintf("has format %d", format))
	}
}

func TestHistoryHasEveryKindOfOperation(t *testing.T) {
	for field := range reflect.TypeFor[catalog.Op]().Fields() {
		sets := func(txn *catalog.Txn) bool { return !reflect.ValueOf(txn.Ops[0]).FieldByIndex(field.Index).IsZero() }
		require.True(t, slices.ContainsFunc(history(), sets), "no fixture has %s", field.Name)
	}
}

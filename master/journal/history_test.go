package journal

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

const (
	// snapshotAt is how much of history the snapshot of format 2 holds. Later ones hold it all.
	snapshotAt = 24

	diskOnly2 block.Level = 0x202
)

var (
	published = block.Version{ID: 21, Size: 5, Level: diskOnly2, Sums: block.Sums("12345678")}
	pending   = catalog.Pending{
		Version: block.Version{ID: 22, Size: 6, Level: diskOnly2, Sums: block.Sums("87654321"), Unpacked: 60},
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
		{Settle: &catalog.Resolve{Ino: 3, Version: 21, Publish: true}},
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
		{Create: &catalog.Create{At: catalog.Key{Dir: 2, Name: "rdd_1_2"}, Ino: 5, Mode: syscall.S_IFREG, Unborn: true}},
		{Start: &catalog.Start{Cluster: "cluster", Node: "peer", Name: "b"}},
		{SetTTL: &catalog.SetTTL{Ino: 2, TTL: instant}},
		{SetPin: &catalog.SetPin{Ino: 2, Pinned: true}},
		{Create: &catalog.Create{At: catalog.Key{Dir: 2, Name: "shuffle_1_2_0.data"}, Ino: 6, Mode: syscall.S_IFREG, Empty: true}},
		{Prepare: &catalog.Prepare{Ino: 6, Pending: catalog.Pending{Version: mapData}}},
		{Settle: &catalog.Resolve{Ino: 6, Version: 23, Publish: true}},
		{Create: &catalog.Create{At: catalog.Key{Dir: 2, Name: "shuffle_1_2_0.index"}, Ino: 7, Mode: syscall.S_IFREG}},
		{Prepare: &catalog.Prepare{Ino: 7, Pending: catalog.Pending{Version: mapIndex}}},
		{Settle: &catalog.Resolve{Ino: 7, Version: 24, Publish: true}},

		{Settle: &catalog.Resolve{Ino: 3, Version: 22}},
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
		{Settle: &catalog.Resolve{Ino: 9, Version: 26, Publish: true, Observed: &catalog.Observed{Rewritten: 23}}},
		{Prepare: &catalog.Prepare{
			Ino: 9, Pending: catalog.Pending{Version: block.Version{ID: 27, Level: diskOnly2, Size: 3 * block.ChunkSize}},
			Diff: &catalog.SumsDiff{Base: 26, Changed: []catalog.SumsRange{{First: 2, Sums: pending.Version.Sums}}},
		}},
		{Settle: &catalog.Resolve{Ino: 9, Version: 27, Publish: true, Observed: &catalog.Observed{Holders: []block.NodeID{"node"}}}},
		{Prepare: &catalog.Prepare{Ino: 9, Pending: catalog.Pending{Version: block.Version{ID: 28, Level: diskOnly2}}}},
		{Settle: &catalog.Resolve{Ino: 9, Version: 28, Publish: true, Observed: &catalog.Observed{Syncing: 27}}},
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
	return txns
}

// entriesAtSnapshot sets every field of an entry.
var entriesAtSnapshot = []*catalog.Entry{
	{
		Dirent: catalog.Dirent{Ino: 1},
		Inode:  catalog.Inode{Mode: syscall.S_IFDIR | 0o755, UID: 1, GID: 2, Atime: 1, Mtime: 13, Ctime: 13, Children: 3, Subdirs: 1},
	},
	{
		Dirent: catalog.Dirent{Ino: 2, Parent: 1, Name: "dir"},
		Inode:  catalog.Inode{Mode: syscall.S_IFDIR | 0o750, UID: 3, GID: 4, Atime: 2, Mtime: 22, Ctime: 22, Level: diskOnly2, OwnLevel: true, TTL: instant, OwnTTL: true, Pinned: true, Origin: 2, Children: 3},
	},
	{
		Dirent: catalog.Dirent{Ino: 3, Parent: 1, Name: "file"},
		Inode:  catalog.Inode{Mode: syscall.S_IFREG | 0o600, GID: 5, Atime: -1, Mtime: 1 << 60, Ctime: 13, Xattrs: map[string][]byte{"user.x": []byte("y")}, Level: diskOnly2, Origin: 21, Written: 6, Version: published, Pending: &pending},
	},
	{
		Dirent: catalog.Dirent{Ino: 4, Parent: 1, Name: "link"},
		Inode:  catalog.Inode{Mode: syscall.S_IFLNK | 0o777, Atime: 12, Mtime: 12, Ctime: 13, Origin: 4, Target: "file"},
	},
	{
		Dirent: catalog.Dirent{Ino: 5, Parent: 2, Name: "rdd_1_2"},
		Inode:  catalog.Inode{Mode: syscall.S_IFREG, Atime: 15, Mtime: 15, Ctime: 15, Level: diskOnly2, Written: 15, Unborn: true},
	},
	{
		Dirent: catalog.Dirent{Ino: 6, Parent: 2, Name: "shuffle_1_2_0.data"},
		Inode:  catalog.Inode{Mode: syscall.S_IFREG, Atime: 19, Ctime: 21, Level: diskOnly2, TTL: instant, Origin: 23, Written: 21, Version: mapData},
	},
	{
		Dirent: catalog.Dirent{Ino: 7, Parent: 2, Name: "shuffle_1_2_0.index"},
		Inode:  catalog.Inode{Mode: syscall.S_IFREG, Atime: 22, Ctime: 24, Level: diskOnly2, TTL: instant, Origin: 24, Written: 24, PairedWith: 23, Version: mapIndex},
	},
}

func entries(c *catalog.Catalog) []*catalog.Entry { return slices.Collect(c.Snapshot().Entries()) }

func replay(t *testing.T, ops []*catalog.Txn) *catalog.Catalog {
	t.Helper()
	c := catalog.New()
	for _, op := range ops {
		require.NoError(t, c.Apply(op).Err)
	}
	return c
}

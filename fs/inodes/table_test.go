package inodes

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/fs/proc"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/vfs"
)

const ino block.Ino = 7

// version returns the one file of these tests, with some content. Its size is ten times that.
func version(content vfs.Content) vfs.File {
	e := new(catalog.Entry)
	e.Ino, e.Mode, e.UID = ino, syscall.S_IFREG|0o644, 1000
	return vfs.File{Entry: e, Extent: vfs.Extent{Content: content, Size: 10 * int64(content)}}
}

func inRoot(name string) Dentry {
	return Dentry{DirID: RootID, Key: catalog.Key{Dir: block.Root, Name: name}}
}

var at = inRoot("f")

func newTable() *Table {
	root := new(catalog.Entry)
	root.Ino, root.Mode = block.Root, syscall.S_IFDIR|0o755
	return NewTable(vfs.File{Entry: root})
}

func bind(t *testing.T, table *Table, in *Inode, content vfs.Content, h Handle) Bound {
	t.Helper()
	bound, ok := table.Bind(in, content, h)
	require.True(t, ok)
	return bound
}

func TestAnInodeLastsUntilItsLastReferenceIsForgotten(t *testing.T) {
	table := newTable()
	in := table.Lookup(at, version(1)).Inode
	require.Same(t, in, table.Lookup(at, version(2)).Inode, "a closed inode follows its file")

	_, dropped := table.Forget(in.ID, 1)
	require.False(t, dropped)
	last, dropped := table.Forget(in.ID, 1)
	require.True(t, dropped)
	require.Equal(t, at, last.At)
	require.Nil(t, table.Get(in.ID).Inode)
	require.Empty(t, table.AppendIDs(nil, ino))
	require.Greater(t, table.Lookup(at, version(2)).Inode.ID, in.ID)
}

func TestAnUnnamedFileKeepsAnEditThatOvertakesAStat(t *testing.T) {
	table := newTable()
	before := table.LookupPrivate(inRoot(""), version(1))
	table.EditLastAttr(before.Inode, catalog.SetAttr{Permissions: new(uint32(0o600))}, time.Now())
	after, ok := table.SetLastAttr(before.Inode, before.Binding, before.LastAttr)
	require.True(t, ok)
	require.EqualValues(t, syscall.S_IFREG|0o600, after.LastAttr.Mode)
}

func TestTheRootIsNeverForgotten(t *testing.T) {
	table := newTable()
	_, dropped := table.Forget(RootID, 1)
	require.False(t, dropped)
	root := table.Get(RootID)
	require.Equal(t, at, root.Child("f"))
}

func TestAHandleKeepsAForgottenInode(t *testing.T) {
	table := newTable()
	in := table.Lookup(at, version(1)).Inode
	bind(t, table, in, 1, Handle{ID: 1})
	_, dropped := table.Forget(in.ID, 1)
	require.False(t, dropped)
	require.Equal(t, Dropped, table.Unbind(in, 1))
	_, ok := table.Bind(in, 1, Handle{ID: 2})
	require.False(t, ok, "the inode has left the table")
}

func TestEachOpenContentHasItsOwnInode(t *testing.T) {
	table := newTable()
	old := table.Lookup(at, version(1)).Inode
	bind(t, table, old, 1, Handle{ID: 1})
	_, ok := table.Bind(old, 2, Handle{ID: 2})
	require.False(t, ok)

	next := table.Lookup(at, version(2))
	require.NotSame(t, old, next.Inode)
	require.Equal(t, 2, next.FileInodes)
	require.True(t, next.FileIsOpen)
	require.False(t, next.Binding.IsOpen())
	require.Same(t, old, table.Select(at, version(2), 1))

	require.Equal(t, uint64(1), bind(t, table, old, 1, Handle{ID: 3}).Earlier)
	require.Equal(t, []uint64{1, 3}, table.HandleIDs(old))
	require.Equal(t, StillOpen, table.Unbind(old, 1))
	require.Equal(t, Closed, table.Unbind(old, 3))
	bind(t, table, old, 2, Handle{ID: 4})
}

func TestOnlyThisKernelsRenameKeepsTheInode(t *testing.T) {
	table := newTable()
	in := table.Lookup(at, version(1)).Inode
	require.NotSame(t, in, table.Lookup(inRoot("by another node"), version(1)).Inode)
	require.Equal(t, ino, table.Move(in, inRoot("g")))
	require.Same(t, in, table.Lookup(inRoot("g"), version(1)).Inode)
}

func TestAPrivateInodeIsFoundOnlyOnceItIsOpen(t *testing.T) {
	table := newTable()
	private := table.LookupPrivate(at, version(1))
	require.True(t, private.Private)
	require.Empty(t, table.AppendIDs(nil, ino))

	replacement := version(5)
	replacement.Ino++
	require.True(t, table.Assign(private.Inode, replacement))
	bind(t, table, private.Inode, 5, Handle{ID: 1})
	require.Same(t, private.Inode, table.Lookup(at, replacement).Inode)
	require.False(t, table.Assign(private.Inode, version(1)))
	require.Equal(t, replacement.Ino, table.View(private.Inode).File)
}

func TestLookupsPassOverACorruptInodeUntilItIsClosed(t *testing.T) {
	table := newTable()
	in := table.Lookup(at, version(1)).Inode
	bind(t, table, in, 1, Handle{ID: 1})
	table.MarkCorrupt(in, 99)
	require.Same(t, in, table.Select(at, version(1), 1), "that handle is not the inode's")
	table.MarkCorrupt(in, 1)
	require.NotSame(t, in, table.Select(at, version(1), 1))
	table.Unbind(in, 1)
	bind(t, table, in, 1, Handle{ID: 2})
	require.Same(t, in, table.Select(at, version(1), 1))
}

func TestBindSaysWhatTheKernelHasWrong(t *testing.T) {
	table := newTable()
	in := table.Lookup(at, version(1)).Inode
	require.Equal(t, Bound{KnowsContent: true, LastSize: 10}, bind(t, table, in, 1, Handle{ID: 1, Reads: true}))
	require.True(t, bind(t, table, in, 1, Handle{ID: 2, Writes: true}).AttrStale)
	table.Unbind(in, 1)
	table.Unbind(in, 2)

	table.Lookup(at, version(2))
	require.Equal(t, Bound{AttrStale: true, LastSize: 20, SizeUncertain: true}, bind(t, table, in, 3, Handle{ID: 3, Reads: true}))
	require.Equal(t, ClosedStale, table.Unbind(in, 3))
	require.False(t, bind(t, table, in, 2, Handle{ID: 4, Reads: true}).SizeUncertain, "the first reader has corrected it")

	unseen := table.Select(inRoot("new"), version(1), 1)
	require.False(t, bind(t, table, unseen, 1, Handle{ID: 5, Writes: true}).AttrStale, "the kernel has no such inode yet")
}

func TestTheKernelKnowsTheSizeThatItHasWritten(t *testing.T) {
	table := newTable()
	in := table.Lookup(at, version(0)).Inode
	bind(t, table, in, 3, Handle{ID: 1, Writes: true})
	table.NoteWrittenSize(in, 30)
	table.Unbind(in, 1)
	table.Lookup(at, version(3))
	require.False(t, bind(t, table, in, 3, Handle{ID: 2, Reads: true}).SizeUncertain)
}

func TestAttributesForAnotherBindingAreRefused(t *testing.T) {
	table := newTable()
	closed := table.Lookup(at, version(1))
	in := closed.Inode
	bind(t, table, in, 1, Handle{ID: 1})
	_, ok := table.SetLastAttr(in, closed.Binding, version(2))
	require.False(t, ok)

	open := table.View(in)
	_, ok = table.SetLastAttr(in, open.Binding, version(1))
	require.True(t, ok)
	table.Unbind(in, 1)
	_, ok = table.SetLastAttr(in, open.Binding, version(1))
	require.False(t, ok)
	bind(t, table, in, 2, Handle{ID: 2})
	_, ok = table.SetLastAttr(in, open.Binding, version(1))
	require.False(t, ok)
}

func TestADraftsBindingIsAWriters(t *testing.T) {
	table := newTable()
	in := table.Lookup(at, version(1)).Inode
	bind(t, table, in, 1, Handle{ID: 1, Opener: 10, Reads: true, OfDraft: true})
	require.Equal(t, Binding{Content: 1, Handle: 1}, table.View(in).Binding)
	for id, opener := range []proc.Thread{11, 11, 12, 13} {
		bind(t, table, in, 1, Handle{ID: uint64(2 + id), Opener: opener, Writes: true, OfDraft: true})
	}
	require.Equal(t, Binding{Content: 1, Handle: 2}, table.View(in).Binding)
	require.Equal(t, []proc.Thread{13, 11, 12}, table.Writers(ino, 13, 4))
	require.Equal(t, []proc.Thread{13, 11}, table.Writers(ino, 13, 2))
}

func TestTheKernelsOwnerIsUncertainOnceAnotherNodeHasChangedIt(t *testing.T) {
	table := newTable()
	in := table.Lookup(at, version(1)).Inode
	require.True(t, table.KernelKnowsOwner(in, 1000))
	table.NoteChown(in, 1001)
	require.True(t, table.KernelKnowsOwner(in, 1001))
	table.Lookup(at, version(1))
	require.False(t, table.KernelKnowsOwner(in, 1000))
	require.False(t, table.KernelKnowsOwner(in, 1001))
}

func TestEditingARemovedFileLeavesTheSharedEntryAlone(t *testing.T) {
	table, file := newTable(), version(1)
	in := table.Lookup(at, file).Inode
	table.EditLastAttr(in, catalog.SetAttr{Permissions: new(uint32(0o600))}, time.Unix(1, 0))
	require.Equal(t, uint32(syscall.S_IFREG|0o600), table.View(in).LastAttr.Mode)
	require.Equal(t, uint32(syscall.S_IFREG|0o644), file.Mode)
}

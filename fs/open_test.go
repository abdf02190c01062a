package fs

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/stretchr/testify/require"
)

const toRewrite = syscall.O_WRONLY | syscall.O_TRUNC

func TestAPutIsPublishedByItsReleaseAndNotByAnEarlierClose(t *testing.T) {
	f := newFixture(t)
	inode := f.put("rdd_1_1", "old")
	put := f.open(inode, toRewrite)
	put.write("half")
	put.flush()
	require.Equal(t, uint64(4), f.stat(inode).Size)
	require.Equal(t, "old", f.cat("rdd_1_1"))
	put.write(" and half")
	put.close()
	require.Equal(t, "half and half", f.cat("rdd_1_1"))
}

func TestAPutWhoseOpenTheKernelFailedIsDiscarded(t *testing.T) {
	f := newFixture(t)
	f.open(f.put("rdd_1_1", "old"), toRewrite).release()
	require.Equal(t, "old", f.cat("rdd_1_1"))
}

func TestAPutFromAnotherPIDNamespaceIsRefused(t *testing.T) {
	f := newFixture(t)
	in := &fuse.CreateIn{InHeader: fuse.InHeader{NodeId: fuse.FUSE_ROOT_ID}, Flags: syscall.O_WRONLY}
	f.fails(syscall.EPERM, f.Create(nil, in, "rdd_1_1", new(fuse.CreateOut)))
	_, status := f.tryLookup("rdd_1_1")
	f.fails(syscall.ENOENT, status)
}

// rewriteWhileRead rewrites a file whose only inode a reader has open, as the kernel would.
func (f fixture) rewriteWhileRead(name string, inode uint64, text string) uint64 {
	f.t.Helper()
	_, status := f.tryOpen(inode, toRewrite)
	f.fails(syscall.ESTALE, status)
	entry := f.lookup(name)
	require.Zero(f.t, entry.EntryTimeout())
	require.Zero(f.t, entry.AttrTimeout())
	writer := f.open(entry.NodeId, toRewrite)
	writer.write(text)
	writer.close()
	return entry.NodeId
}

func TestAnOpenOfOtherContentIsRetriedOnAnotherInode(t *testing.T) {
	f := newFixture(t)
	old := f.put("f", "old")
	reader := f.open(old, syscall.O_RDONLY)
	defer reader.release()
	next := f.rewriteWhileRead("f", old, "longer")
	require.NotEqual(t, old, next)
	require.Equal(t, f.stat(old).Ino, f.stat(next).Ino)
	require.Equal(t, uint64(3), f.stat(old).Size)
	require.Equal(t, "old", reader.read())
	require.Equal(t, "longer", f.cat("f"))
}

func TestAReadersRetrySucceedsEvenIfTheFileGoesAfterItsLookup(t *testing.T) {
	f := newFixture(t)
	old := f.put("f", "old")
	defer f.open(old, syscall.O_RDONLY).release()
	f.rewriteWhileRead("f", old, "new")

	_, status := f.tryOpen(old, syscall.O_RDONLY)
	f.fails(syscall.ESTALE, status)
	entry := f.lookup("f")
	f.ok(f.Unlink(nil, f.header(fuse.FUSE_ROOT_ID), "f"))
	reader := f.open(entry.NodeId, syscall.O_RDONLY)
	defer reader.release()
	require.Equal(t, "new", reader.read())
}

func TestARetryWithNoLookupReopensWhatTheDescriptorHas(t *testing.T) {
	f := newFixture(t)
	inode := f.put("f", "removed")
	defer f.open(inode, syscall.O_RDONLY).release()
	f.ok(f.Unlink(nil, f.header(fuse.FUSE_ROOT_ID), "f"))
	_, status := f.tryOpen(inode, syscall.O_RDONLY)
	f.fails(syscall.ESTALE, status)
	again := f.open(inode, syscall.O_RDONLY)
	defer again.release()
	require.Equal(t, "removed", again.read())
}

func TestCreateOfAFileThatHasTurnedUpChecksItsMode(t *testing.T) {
	f := newFixture(t)
	f.put("f", "root's")
	_, status := f.as(70001).tryCreate("f", toRewrite)
	f.fails(syscall.EACCES, status)
	_, status = f.tryCreate("f", syscall.O_WRONLY|syscall.O_EXCL)
	f.fails(syscall.EEXIST, status)
	reader, status := f.as(70001).tryCreate("f", syscall.O_RDONLY)
	f.ok(status)
	defer reader.release()
	require.Equal(t, "root's", reader.read())
}

func TestCreateLeavesAWaitForAnotherWriterToTheRetry(t *testing.T) {
	f := newFixture(t)
	f.put("rdd_1_1", "old")
	_, status := f.tryCreate("rdd_1_1", toRewrite)
	f.fails(syscall.ESTALE, status)
	entry := f.lookup("rdd_1_1")
	f.ok(f.Unlink(nil, f.header(fuse.FUSE_ROOT_ID), "rdd_1_1"))
	put := f.open(entry.NodeId, toRewrite)
	put.write("made again")
	put.close()
	require.Equal(t, "made again", f.cat("rdd_1_1"))
}

func TestOnlyAVersionIsKeptInThePageCache(t *testing.T) {
	f := newFixture(t)
	writer := f.create("f")
	require.Equal(t, uint32(fuse.FOPEN_DIRECT_IO), writer.OpenFlags)
	writer.write("hello")
	writer.close()
	for _, want := range []uint32{fuse.FOPEN_NOFLUSH, fuse.FOPEN_NOFLUSH | fuse.FOPEN_KEEP_CACHE} {
		reader := f.open(f.lookup("f").NodeId, syscall.O_RDONLY)
		reader.release()
		require.Equal(t, want, reader.OpenFlags)
	}
}

func TestAnUnchangedDraftLeavesThePageCacheToOneReaderAndTheNextWriter(t *testing.T) {
	f := newFixture(t)
	f.put("db", "hello")
	f.server.passthrough = true
	const kept, passed = fuse.FOPEN_KEEP_CACHE, fuse.FOPEN_PASSTHROUGH
	for i, step := range []struct{ access, want uint32 }{
		{syscall.O_RDWR, 0}, {syscall.O_RDWR, kept}, {syscall.O_RDONLY, kept}, {syscall.O_RDWR, kept},
		{syscall.O_RDONLY, kept}, {syscall.O_RDONLY, passed}, {syscall.O_RDWR, 0},
	} {
		file := f.open(f.lookup("db").NodeId, step.access)
		file.close()
		require.Equal(t, step.want, file.OpenFlags&^fuse.FOPEN_NOFLUSH, "open %d", i)
	}
}

func TestAnInodesHandlesShareOneBackingFile(t *testing.T) {
	f := newFixture(t)
	f.put("f", "hello")
	f.server.passthrough = true
	f.kernel.noPassthrough.Store(false)
	inode := f.lookup("f").NodeId
	first, second := f.open(inode, syscall.O_RDONLY), f.open(inode, syscall.O_RDONLY)
	require.Equal(t, uint32(fuse.FOPEN_PASSTHROUGH|fuse.FOPEN_NOFLUSH), second.OpenFlags)
	require.Equal(t, first.BackingID, second.BackingID)
	first.release()
	require.Equal(t, map[int32]bool{first.BackingID: true}, f.server.backing)
	second.release()

	synchronous := f.open(inode, toRewrite|syscall.O_SYNC)
	defer synchronous.close()
	require.NotZero(t, synchronous.OpenFlags&fuse.FOPEN_DIRECT_IO, "the node must see the writes, to sync them")
}

func TestTheKernelsSizeIsRaisedForANewerVersion(t *testing.T) {
	f := newFixture(t)
	old := f.put("f", "old")
	reader := f.open(f.lookup("f").NodeId, syscall.O_RDONLY)
	require.NotContains(t, fmt.Sprint(f.server.take()), "store", "the kernel has written the file itself")
	f.rewriteWhileRead("f", old, "longer")
	reader.release()
	defer f.open(old, syscall.O_RDONLY).release()
	require.Contains(t, f.server.take(), fmt.Sprintf("store %d at 5", old))
}

func TestACloseFreesTheLocksOfItsProcess(t *testing.T) {
	f := newFixture(t)
	file := f.create("f")
	lock := func(owner uint64) fuse.Status {
		return f.SetLk(nil, &fuse.LkIn{InHeader: *f.header(file.inode), Fh: file.Fh, Owner: owner, Lk: fuse.FileLock{End: 9, Typ: syscall.F_WRLCK}})
	}
	f.ok(lock(lockOwner))
	f.fails(syscall.EAGAIN, lock(lockOwner+1))
	file.flush()
	f.ok(lock(lockOwner + 1))
	file.close()
	require.False(t, f.locks.Any(f.inodes.Get(file.inode).File))
}

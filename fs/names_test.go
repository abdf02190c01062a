package fs

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/master/catalog"
)

func TestLookupsShareAnInodeUntilAllAreForgotten(t *testing.T) {
	f := newFixture(t)
	inode := f.put("f", "hello")
	entry := f.lookup("f")
	require.Equal(t, inode, entry.NodeId)
	require.Equal(t, uint64(5), entry.Size)
	require.Equal(t, uint32(syscall.S_IFREG|0o644), entry.Mode)

	f.Forget(inode, 1)
	require.Equal(t, entry.Ino, f.stat(inode).Ino)
	f.Forget(inode, 1)
	again := f.lookup("f")
	require.NotEqual(t, inode, again.NodeId)
	require.Equal(t, entry.Ino, again.Ino)
}

func TestNamesThatCannotBeServedGetTheirErrnos(t *testing.T) {
	f := newFixture(t)
	root := *f.header(fuse.FUSE_ROOT_ID)
	_, status := f.tryLookup("missing")
	f.fails(syscall.ENOENT, status)
	_, status = f.tryLookup(strings.Repeat("x", catalog.MaxName+1))
	f.fails(syscall.ENAMETOOLONG, status)

	var dir, link fuse.EntryOut
	f.ok(f.Mkdir(nil, &fuse.MkdirIn{InHeader: root, Mode: 0o755}, "dir", &dir))
	f.fails(syscall.EEXIST, f.Mkdir(nil, &fuse.MkdirIn{InHeader: root}, "dir", &dir))
	f.ok(f.Symlink(nil, f.header(dir.NodeId), "target", "link", &link))
	target, _ := f.Readlink(nil, f.header(link.NodeId))
	require.Equal(t, "target", string(target))
	f.fails(syscall.ENOTEMPTY, f.Rmdir(nil, &root, "dir"))
	f.fails(syscall.EEXIST, f.Mknod(nil, &fuse.MknodIn{InHeader: root, Mode: syscall.S_IFIFO}, "dir", &link))
	f.fails(syscall.EINVAL, f.Rename(nil, &fuse.RenameIn{InHeader: root, Newdir: root.NodeId, Flags: unix.RENAME_WHITEOUT}, "dir", "new"))
}

func TestARenamedFileKeepsItsInode(t *testing.T) {
	f := newFixture(t)
	inode := f.put("f", "hello")
	f.put("g", "replaced")
	f.ok(f.Rename(nil, &fuse.RenameIn{InHeader: *f.header(fuse.FUSE_ROOT_ID), Newdir: fuse.FUSE_ROOT_ID}, "f", "g"))
	require.Equal(t, inode, f.lookup("g").NodeId)
	require.Equal(t, "hello", f.cat("g"))
}

func TestAChangeByTheNodeReachesTheKernelsCache(t *testing.T) {
	f := newFixture(t)
	inode := f.put("f", "hello")
	// On a stalled machine the kernel's timeout can end before the change is made.
	for attempt := range 100 {
		f.lookup("f")
		f.server.take()
		f.ok(f.SetXAttr(nil, &fuse.SetXAttrIn{InHeader: *f.header(inode)}, "user.n", fmt.Append(nil, attempt)))
		if slices.Contains(f.server.take(), fmt.Sprintf("invalidate %d at -1", inode)) {
			return
		}
	}
	t.Fatal("the kernel is never notified")
}

func TestAListingStaysAsItWasUntilItIsReadFromTheStart(t *testing.T) {
	f := newFixture(t)
	f.put("a", "")
	f.put("b", "")
	var dir fuse.OpenOut
	f.ok(f.OpenDir(nil, nil, &dir))
	defer f.ReleaseDir(&fuse.ReleaseIn{Fh: dir.Fh})
	list := func(offset uint64) (names []string) {
		out := fuse.NewDirEntryList(make([]byte, 4096), offset)
		f.ok(f.ReadDir(nil, &fuse.ReadIn{InHeader: *f.header(fuse.FUSE_ROOT_ID), Fh: dir.Fh, Offset: offset}, out))
		entries, err := fuse.ParseDirEntries(out.Bytes())
		require.NoError(t, err)
		for _, e := range entries {
			names = append(names, e.Name)
		}
		return names
	}
	require.ElementsMatch(t, []string{".", "..", "a", "b"}, list(0))
	f.ok(f.Unlink(nil, f.header(fuse.FUSE_ROOT_ID), "a"))
	require.ElementsMatch(t, []string{"a", "b"}, list(2))
	require.Empty(t, list(99))
	require.Equal(t, []string{".", "..", "b"}, list(0))
}

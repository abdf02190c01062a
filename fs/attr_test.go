package fs

import (
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/codec"
	"github.com/blockfs/blockfs/internal/control"
	"github.com/blockfs/blockfs/master/catalog"
)

func chmod(mode uint32) fuse.SetAttrInCommon {
	return fuse.SetAttrInCommon{Valid: fuse.FATTR_MODE, Mode: mode}
}

func TestARemovedFileKeepsAttributesForItsDescriptors(t *testing.T) {
	f := newFixture(t)
	f.put("f", "hello")
	inode := f.lookup("f").NodeId
	defer f.open(inode, syscall.O_RDONLY).release()
	f.ok(f.Unlink(nil, f.header(fuse.FUSE_ROOT_ID), "f"))
	f.ok(f.setAttr(inode, chmod(0o600)))
	attr := f.stat(inode)
	require.Equal(t, uint32(syscall.S_IFREG|0o600), attr.Mode)
	require.Equal(t, uint64(5), attr.Size)
	require.Zero(t, attr.Nlink)
	require.Zero(t, attr.Timeout())
}

func TestTruncatingByNamePublishesAtOnce(t *testing.T) {
	f := newFixture(t)
	f.ok(f.setAttr(f.put("f", "hello"), fuse.SetAttrInCommon{Valid: fuse.FATTR_SIZE, Size: 2}))
	require.Equal(t, "he", f.cat("f"))
}

func TestAFormerOwnerCannotUseTheKernelsOldAttributes(t *testing.T) {
	f := newFixture(t).as(70001)
	inode := f.put("f", "")
	f.ok(f.setAttr(inode, chmod(0o666)))
	byAnotherNode := catalog.SetAttr{Ino: f.inodes.Get(inode).File, UID: new(uint32(70002))}
	require.NoError(t, f.names.SetAttr(t.Context(), byAnotherNode))
	f.fails(syscall.EPERM, f.setAttr(inode, chmod(0o777)))
	f.ok(f.setAttr(inode, fuse.SetAttrInCommon{Valid: fuse.FATTR_MTIME | fuse.FATTR_MTIME_NOW}))
	f.ok(f.as(70002).setAttr(inode, chmod(0o600)))
}

func TestAnEmptySetAttrClearsSetuid(t *testing.T) {
	f := newFixture(t)
	inode := f.put("f", "")
	f.ok(f.setAttr(inode, chmod(0o4755)))
	require.Equal(t, uint32(syscall.S_IFREG|0o4755), f.stat(inode).Mode)
	f.ok(f.setAttr(inode, fuse.SetAttrInCommon{}))
	require.Equal(t, uint32(syscall.S_IFREG|0o755), f.stat(inode).Mode)
}

func (f fixture) getXattr(inode uint64, name string) (string, fuse.Status) {
	value := make([]byte, 1000)
	n, status := f.GetXAttr(nil, f.header(inode), name, value)
	return string(value[:n]), status
}

func TestExtendedAttributes(t *testing.T) {
	f := newFixture(t)
	inode := f.put("f", "hello")
	set := func(name, value string) fuse.Status {
		return f.SetXAttr(nil, &fuse.SetXAttrIn{InHeader: *f.header(inode)}, name, []byte(value))
	}
	f.ok(set("user.colour", "red"))
	f.ok(set("user.blockfs.level", "DISK_ONLY"))
	for name, want := range map[string]string{"user.colour": "red", "user.blockfs.level": "DISK_ONLY", "user.blockfs.locations": "a disk replica\n"} {
		value, status := f.getXattr(inode, name)
		f.ok(status)
		require.Equal(t, want, value)
	}
	size, status := f.ListXAttr(nil, f.header(inode), nil)
	f.fails(syscall.ERANGE, status)
	require.Equal(t, len("user.blockfs.level user.colour "), int(size))

	f.ok(f.RemoveXAttr(nil, f.header(inode), "user.colour"))
	_, status = f.getXattr(inode, "user.colour")
	f.fails(syscall.ENODATA, status)
	_, status = f.getXattr(inode, "security.selinux")
	f.fails(syscall.ENOTSUP, status)
	f.fails(syscall.EINVAL, set("user.blockfs.level", "NO_SUCH_LEVEL"))
	f.fails(syscall.EPERM, set("user.blockfs.id", "x"))
	f.fails(syscall.ENOTSUP, set("user.blockfs.levl", "DISK_ONLY"))
}

func TestTheLocalViewNeedsTheRightToListADirectory(t *testing.T) {
	f := newFixture(t)
	f.ok(f.setAttr(fuse.FUSE_ROOT_ID, chmod(0o711)))
	value, status := f.getXattr(fuse.FUSE_ROOT_ID, control.LocalViewAttribute)
	f.ok(status)
	view, err := codec.Unmarshal[control.LocalView]([]byte(value))
	require.NoError(t, err)
	require.Equal(t, f.cluster.Self().ID, view.Self)
	_, status = f.as(70001).getXattr(fuse.FUSE_ROOT_ID, control.LocalViewAttribute)
	f.fails(syscall.EACCES, status)
	_, status = f.getXattr(f.put("f", ""), control.LocalViewAttribute)
	f.fails(syscall.EACCES, status)
}

package fs

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/fs/inodes"
	"github.com/blockfs/blockfs/fs/kcache"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/spark"
	"github.com/blockfs/blockfs/node/vfs"
)

// permissionBits is the part of a mode that is not the file's type.
const permissionBits = 0o7777

// setEntry fills in the reply to a lookup.
func setEntry(out *fuse.EntryOut, entry *kcache.Entry) {
	out.NodeId, out.Attr = entry.Inode.ID, attrOf(entry.LastAttr)
	out.SetAttrTimeout(entry.AttrTimeout)
	out.SetEntryTimeout(entry.NameTimeout)
}

// Lookup gives the kernel a reference to the inode at a name.
func (fs *FS) Lookup(cancel <-chan struct{}, header *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	dir := fs.inodes.Get(header.NodeId)
	return fs.errors.run(cancel, header, "lookup", name, func(ctx context.Context) error {
		if err := catalog.CheckName(name); err != nil {
			return err
		}
		entry, err := fs.resolver.lookup(ctx, dir.Child(name), threadOf(header))
		if err != nil {
			return err
		}
		if !entry.Private && !entry.LastAttr.IsDir() {
			fs.prefill.noteFileLookup()
		}
		setEntry(out, &entry)
		return nil
	})
}

// Forget drops some of the kernel's references to an inode.
func (fs *FS) Forget(id, lookups uint64) { fs.cache.Forget(id, lookups) }

// Mkdir makes a directory.
func (fs *FS) Mkdir(cancel <-chan struct{}, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	return fs.make(cancel, &in.InHeader, name, syscall.S_IFDIR|in.Mode&permissionBits, "", out)
}

// Symlink makes a symbolic link.
func (fs *FS) Symlink(cancel <-chan struct{}, header *fuse.InHeader, target, name string, out *fuse.EntryOut) fuse.Status {
	return fs.make(cancel, header, name, syscall.S_IFLNK|0o777, target, out)
}

// Mknod makes an empty file, a FIFO, a socket or a device node. The kernel has checked that
// the caller may make a device node.
func (fs *FS) Mknod(cancel <-chan struct{}, in *fuse.MknodIn, name string, out *fuse.EntryOut) fuse.Status {
	if in.Mode&syscall.S_IFMT == syscall.S_IFREG {
		return fs.make(cancel, &in.InHeader, name, in.Mode, "", out)
	}
	return fs.addName(cancel, &in.InHeader, "create", name, out, func(ctx context.Context, at catalog.Key) (vfs.File, error) {
		return fs.names.MakeSpecial(ctx, at, in.Mode, ownerOf(callerOf(&in.InHeader)), in.Rdev)
	})
}

func (fs *FS) make(cancel <-chan struct{}, header *fuse.InHeader, name string, mode uint32, target string, out *fuse.EntryOut) fuse.Status {
	return fs.addName(cancel, header, "create", name, out, func(ctx context.Context, at catalog.Key) (vfs.File, error) {
		return fs.names.Make(ctx, at, mode, ownerOf(callerOf(header)), target)
	})
}

// addName has add make a name in a request's directory, and gives the kernel the inode there.
func (fs *FS) addName(cancel <-chan struct{}, header *fuse.InHeader, call, name string, out *fuse.EntryOut, add func(context.Context, catalog.Key) (vfs.File, error)) fuse.Status {
	dir := fs.inodes.Get(header.NodeId)
	at := dir.Child(name)
	change := fs.cache.BeginCreate(&dir, threadOf(header))
	err := restartable(cancel, header, func(ctx context.Context) error {
		since := fs.cache.Generation()
		file, err := add(ctx, at.Key)
		if err == nil {
			entry := fs.resolver.enter(at, file, since)
			setEntry(out, &entry)
		}
		return err
	})
	change.End(err)
	return fs.errors.status(header.Uid, call, name, err)
}

// Link gives a file a further name, or an unnamed one its first. The kernel itself refuses a directory.
func (fs *FS) Link(cancel <-chan struct{}, in *fuse.LinkIn, name string, out *fuse.EntryOut) fuse.Status {
	old := fs.inodes.Get(in.Oldnodeid)
	if spark.IsSlice(old.File) {
		return fuse.EPERM
	}
	return fs.addName(cancel, &in.InHeader, "link", name, out, func(ctx context.Context, at catalog.Key) (vfs.File, error) {
		if err := fs.link(ctx, &old, inodes.Dentry{DirID: in.NodeId, Key: at}); err != nil {
			return vfs.File{}, err
		}
		// The link has been made, so the call must not fail, even if another node has removed it.
		if file, err := fs.names.Lookup(context.WithoutCancel(ctx), at); err == nil && file.Ino == old.File {
			return file, nil
		}
		return vfs.File{Entry: old.LastAttr.WithName(at), Extent: old.LastAttr.Extent}, nil
	})
}

func (fs *FS) link(ctx context.Context, in *inodes.View, at inodes.Dentry) error {
	if !in.Unnamed {
		return fs.names.Link(ctx, in.File, at.Key)
	}
	err := fs.names.LinkUnnamed(ctx, in.LastAttr.Entry, at.Key)
	if err == nil {
		fs.inodes.Move(in.Inode, at)
	}
	return err
}

// Readlink need not ask the node, since a link's target never changes.
func (fs *FS) Readlink(_ <-chan struct{}, header *fuse.InHeader) ([]byte, fuse.Status) {
	return []byte(fs.inodes.Get(header.NodeId).LastAttr.Target), fuse.OK
}

// Unlink removes anything but a directory.
func (fs *FS) Unlink(cancel <-chan struct{}, header *fuse.InHeader, name string) fuse.Status {
	return fs.remove(cancel, header, name, false)
}

// Rmdir removes an empty directory.
func (fs *FS) Rmdir(cancel <-chan struct{}, header *fuse.InHeader, name string) fuse.Status {
	return fs.remove(cancel, header, name, true)
}

func (fs *FS) remove(cancel <-chan struct{}, header *fuse.InHeader, name string, isDir bool) fuse.Status {
	dir := fs.inodes.Get(header.NodeId)
	at := dir.Child(name)
	change := fs.cache.BeginRemove(&dir, name, threadOf(header))
	err := restartable(cancel, header, func(ctx context.Context) error { return fs.names.Remove(ctx, at.Key, isDir) })
	change.End(err)
	if err == nil {
		fs.cache.NameChanged(at)
	} else if errors.Is(err, block.ErrNotFound) {
		// A slice of a map output can be looked up, but is not in the catalog to be removed.
		if file, err := fs.names.Lookup(interruptible(cancel), at.Key); err == nil && spark.IsSlice(file.Ino) {
			return fuse.EPERM
		}
	}
	return fs.errors.status(header.Uid, "remove", name, err)
}

// Rename moves a name, or exchanges two.
func (fs *FS) Rename(cancel <-chan struct{}, in *fuse.RenameIn, oldName, newName string) fuse.Status {
	if in.Flags&^(unix.RENAME_NOREPLACE|unix.RENAME_EXCHANGE) != 0 {
		return fuse.EINVAL
	}
	oldDir, newDir := fs.inodes.Get(in.NodeId), fs.inodes.Get(in.Newdir)
	from, to := oldDir.Child(oldName), newDir.Child(newName)
	rename := catalog.Rename{
		From: from.Key, To: to.Key,
		NoReplace: in.Flags&unix.RENAME_NOREPLACE != 0, Exchange: in.Flags&unix.RENAME_EXCHANGE != 0,
	}
	status := fs.errors.run(cancel, &in.InHeader, "rename", oldName, func(ctx context.Context) error { return fs.names.Rename(ctx, rename) })
	if !status.Ok() {
		return status
	}
	for _, moved := range fs.cache.Rename(from, to, rename.Exchange) {
		// With no lease on the new name, the node would not hear when that changes. So the
		// kernel's timeout, which moves with the dentry, has to run out first.
		if time.Until(moved.Until) > 0 && !fs.names.Leases(moved.To.Key, moved.File) {
			time.Sleep(time.Until(moved.Until))
		}
	}
	fs.cache.NameChanged(from)
	fs.cache.NameChanged(to)
	return fuse.OK
}

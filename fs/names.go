package fs

import (
	"context"
	"errors"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node"
)

const permissions = 0o7777

// Lookup implements fuse.RawFileSystem.
func (fs *FS) Lookup(cancel <-chan struct{}, header *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	if err := catalog.CheckName(name); err != nil {
		return fs.status(header.Uid, "lookup", name, err)
	}
	at := fs.dentry(header.NodeId, name)
	if fs.enterTicket(at, out) {
		return fuse.OK
	}
	if r := fs.findRetry(retryKeyOf(header.Pid, at)); r != nil {
		return fs.answer(cancel, header, "lookup", name, func(ctx context.Context) error { return fs.lookupAgain(ctx, r, at, out) })
	}
	status := fs.answer(cancel, header, "lookup", name, func(ctx context.Context) error {
		return fs.enter(at, out, func() (node.File, error) { return fs.node.Lookup(ctx, at.key()) })
	})
	if status.Ok() && !out.IsDir() {
		fs.priming.fileLookedUp()
	}
	return status
}

// enter answers with the entry that find gives.
func (fs *FS) enter(at dentry, out *fuse.EntryOut, find func() (node.File, error)) error {
	revocations := fs.revocations.Load()
	file, err := find()
	if err != nil {
		return err
	}
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.enterInode(fs.inodeFor(at, file, file.Content), at, file, revocations, out)
	return nil
}

// enterInode gives the kernel a reference to an inode. It needs fs.mu.
func (fs *FS) enterInode(in *inode, at dentry, file node.File, revocations uint64, out *fuse.EntryOut) {
	in.lookups++
	out.NodeId = in.id
	timeout := fs.tell(in, file, revocations, &out.Attr)
	out.SetAttrTimeout(timeout)
	out.SetEntryTimeout(fs.name(in, at, timeout))
}

func (fs *FS) make(cancel <-chan struct{}, header *fuse.InHeader, name string, mode uint32, target string, out *fuse.EntryOut) fuse.Status {
	at := fs.dentry(header.NodeId, name)
	change := fs.beginChange(header.Pid, at, false)
	err := restartable(cancel, header.Pid, func(ctx context.Context) error {
		return fs.enter(at, out, func() (node.File, error) { return fs.node.Make(ctx, at.key(), mode, ownerOf(header.Caller), target) })
	})
	change.end(err)
	return fs.status(header.Uid, "create", name, err)
}

// Mkdir implements fuse.RawFileSystem.
func (fs *FS) Mkdir(cancel <-chan struct{}, req *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	return fs.make(cancel, &req.InHeader, name, syscall.S_IFDIR|req.Mode&permissions, "", out)
}

// Symlink implements fuse.RawFileSystem.
func (fs *FS) Symlink(cancel <-chan struct{}, header *fuse.InHeader, target, name string, out *fuse.EntryOut) fuse.Status {
	return fs.make(cancel, header, name, syscall.S_IFLNK|0o777, target, out)
}

// Mknod makes regular files only.
func (fs *FS) Mknod(cancel <-chan struct{}, req *fuse.MknodIn, name string, out *fuse.EntryOut) fuse.Status {
	if req.Mode&syscall.S_IFMT != syscall.S_IFREG {
		return fuse.EPERM
	}
	return fs.make(cancel, &req.InHeader, name, req.Mode, "", out)
}

// Link refuses: a block has one name.
func (fs *FS) Link(<-chan struct{}, *fuse.LinkIn, string, *fuse.EntryOut) fuse.Status {
	return fuse.EPERM
}

// Readlink implements fuse.RawFileSystem.
func (fs *FS) Readlink(_ <-chan struct{}, header *fuse.InHeader) ([]byte, fuse.Status) {
	_, told := fs.inode(header.NodeId)
	return []byte(told.Target), fuse.OK // a target never changes
}

// Unlink implements fuse.RawFileSystem.
func (fs *FS) Unlink(cancel <-chan struct{}, header *fuse.InHeader, name string) fuse.Status {
	return fs.remove(cancel, header, name, false)
}

// Rmdir implements fuse.RawFileSystem.
func (fs *FS) Rmdir(cancel <-chan struct{}, header *fuse.InHeader, name string) fuse.Status {
	return fs.remove(cancel, header, name, true)
}

func (fs *FS) remove(cancel <-chan struct{}, header *fuse.InHeader, name string, dir bool) fuse.Status {
	at := fs.dentry(header.NodeId, name)
	change := fs.beginChange(header.Pid, at, true)
	err := restartable(cancel, header.Pid, func(ctx context.Context) error { return fs.node.Remove(ctx, at.key(), dir) })
	change.end(err)
	if err == nil {
		fs.changed(at)
	} else if errors.Is(err, block.ErrNotFound) {
		if file, err := fs.node.Lookup(interruptible(cancel), at.key()); err == nil && node.IsSlice(file.Ino) {
			return fuse.EPERM
		}
	}
	return fs.status(header.Uid, "remove", at.name, err)
}

// Rename implements fuse.RawFileSystem.
func (fs *FS) Rename(cancel <-chan struct{}, req *fuse.RenameIn, oldName, newName string) fuse.Status {
	if req.Flags&^(unix.RENAME_NOREPLACE|unix.RENAME_EXCHANGE) != 0 {
		return fuse.EINVAL
	}
	from, to := fs.dentry(req.NodeId, oldName), fs.dentry(req.Newdir, newName)
	rename := catalog.Rename{
		From: from.key(), To: to.key(),
		NoReplace: req.Flags&unix.RENAME_NOREPLACE != 0, Exchange: req.Flags&unix.RENAME_EXCHANGE != 0,
	}
	err := restartable(cancel, req.Pid, func(ctx context.Context) error { return fs.node.Rename(ctx, rename) })
	if err == nil {
		fs.renamed(from, to, rename.Exchange)
		fs.changed(from)
		fs.changed(to)
	}
	return fs.status(req.Uid, "rename", oldName, err)
}

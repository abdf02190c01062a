package fs

import (
	"context"
	"errors"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/blockfs/blockfs/fs/inodes"
	"github.com/blockfs/blockfs/fs/rights"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/spark"
	"github.com/blockfs/blockfs/node/vfs"
)

// SetAttr is truncate, chmod, chown and utimes.
func (fs *FS) SetAttr(cancel <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	inode := fs.inodes.Get(in.NodeId)
	return fs.errors.run(cancel, &in.InHeader, "setattr", inode.LastAttr.Name, func(ctx context.Context) error {
		if err := fs.attrs.set(ctx, &inode, in); err != nil {
			return err
		}
		// The change has been made, so the call must no longer fail with EINTR.
		return fs.attrs.get(context.WithoutCancel(ctx), fs.inodes.View(inode.Inode), threadOf(&in.InHeader), out)
	})
}

func (a *attributes) set(ctx context.Context, in *inodes.View, req *fuse.SetAttrIn) error {
	if err := a.checkOwner(ctx, in, req); err != nil {
		return err
	}
	if size, ok := req.GetSize(); ok {
		if err := a.truncate(ctx, in, req, int64(size)); err != nil {
			return err
		}
	}
	// Before a write that it serves itself, the kernel has setuid cleared by a request that sets nothing.
	setsNothing := req.Valid&^(fuse.FATTR_FH|fuse.FATTR_LOCKOWNER|fuse.FATTR_CTIME) == 0
	if req.Valid&fuse.FATTR_KILL_SUIDGID != 0 || setsNothing {
		a.dropPrivileges(ctx, in.Inode)
	}
	if change := entryChange(req, in.File); change != (catalog.SetAttr{Ino: in.File}) {
		return a.changeEntry(ctx, in.Inode, change)
	}
	return nil
}

// checkOwner repeats the kernel's check of a chmod, chown or utimes, if the owner that it went
// by may not be the file's. The kernel does not ask for fresh attributes before that check.
func (a *attributes) checkOwner(ctx context.Context, in *inodes.View, req *fuse.SetAttrIn) error {
	if spark.IsSlice(in.File) {
		return rights.ErrNotOwner
	}
	setsModeOrOwner := req.Valid&(fuse.FATTR_MODE|fuse.FATTR_UID|fuse.FATTR_GID) != 0
	choosesTime := req.Valid&(fuse.FATTR_ATIME|fuse.FATTR_MTIME) != 0 && req.Valid&(fuse.FATTR_ATIME_NOW|fuse.FATTR_MTIME_NOW) == 0
	caller := callerOf(&req.InHeader)
	if caller.IsRoot() || !setsModeOrOwner && !choosesTime {
		return nil
	}
	switch file, err := a.names.Lookup(ctx, catalog.Self(in.File)); {
	case errors.Is(err, block.ErrNotFound):
		return nil
	case err != nil:
		return err
	case caller.UID != file.UID && !a.inodes.KernelKnowsOwner(in.Inode, file.UID):
		return rights.ErrNotOwner
	}
	return nil
}

func (a *attributes) truncate(ctx context.Context, in *inodes.View, req *fuse.SetAttrIn, size int64) error {
	if id, ok := req.GetFh(); ok {
		if err := a.locks.CheckFile(ctx, in.File); err != nil {
			return err
		}
		writer, err := a.handles.file(id).writer()
		if err != nil {
			return err
		}
		defer a.pages.changed(writer.Draft(), byteRange{max(size-1, 0), toEnd}, in.Inode)
		return writer.Truncate(ctx, size)
	}
	if now := a.inodes.View(in.Inode); now.Binding.IsOpen() { // the name must lead to another inode, for the new content
		a.cache.InvalidateName(now.At)
	}
	a.cache.InvalidateOtherNames(in.Inode)
	opened, err := a.files.Open(ctx, in.File, vfs.Access{Write: true})
	if err != nil {
		return err
	}
	defer a.pages.changed(opened.Draft(), byteRange{max(size-1, 0), toEnd}, in.Inode)
	if err := opened.Writer().Truncate(ctx, size); err != nil {
		opened.Discard()
		return err
	}
	defer opened.Close()
	return opened.Writer().Flush()
}

// entryChange returns the part of a request that changes the catalog's entry.
func entryChange(req *fuse.SetAttrIn, ino block.Ino) catalog.SetAttr {
	change := catalog.SetAttr{Ino: ino}
	if mode, ok := req.GetMode(); ok {
		change.Permissions = &mode
	}
	if uid, ok := req.GetUID(); ok {
		change.UID = &uid
	}
	if gid, ok := req.GetGID(); ok {
		change.GID = &gid
	}
	if atime, ok := req.GetATime(); ok {
		change.Atime = new(nanoseconds(atime))
	}
	// A truncation sets the time of its draft by itself.
	const truncation = fuse.FATTR_SIZE | fuse.FATTR_MTIME_NOW
	if mtime, ok := req.GetMTime(); ok && req.Valid&truncation != truncation {
		change.Mtime = new(nanoseconds(mtime))
	}
	return change
}

// nanoseconds returns a Unix time, clamped to the years 1677 to 2262, which fit.
func nanoseconds(t time.Time) int64 { return int64(t.Sub(time.Unix(0, 0))) }

func (a *attributes) changeEntry(ctx context.Context, in *inodes.Inode, change catalog.SetAttr) error {
	switch err := a.names.SetAttr(ctx, change); {
	case errors.Is(err, block.ErrNotFound):
		a.inodes.EditLastAttr(in, change, time.Now())
	case err != nil:
		return err
	case change.UID != nil:
		a.inodes.NoteChown(in, *change.UID)
	}
	return nil
}

// dropPrivileges clears setuid and setgid. The kernel leaves that to the mount, so that it
// need not ask about them before every write. A failure is recorded, but fails no call.
func (a *attributes) dropPrivileges(ctx context.Context, in *inodes.Inode) {
	if entry, err := a.entryOf(ctx, in.ID); err == nil && entry.Privileges() != 0 {
		a.errors.status(entry.UID, "chmod", entry.Name, a.changeEntry(ctx, in, catalog.SetAttr{Ino: entry.Ino, DropPrivileges: true}))
	}
}

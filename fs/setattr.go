package fs

import (
	"context"
	"errors"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node"
)

// SetAttr implements fuse.RawFileSystem.
func (fs *FS) SetAttr(cancel <-chan struct{}, req *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	in, told := fs.inode(req.NodeId)
	return fs.answer(cancel, &req.InHeader, "setattr", told.Name, func(ctx context.Context) error { return fs.changeAttr(ctx, in, req, out) })
}

func (fs *FS) changeAttr(ctx context.Context, in *inode, req *fuse.SetAttrIn, out *fuse.AttrOut) error {
	err := fs.checkOwner(ctx, in, req)
	if size, ok := req.GetSize(); ok && err == nil {
		err = fs.truncate(ctx, in, req, int64(size))
	}
	// Before a write that it serves itself, the kernel asks for this by asking for nothing.
	if err == nil && (req.Valid&fuse.FATTR_KILL_SUIDGID != 0 || req.Valid&^(fuse.FATTR_FH|fuse.FATTR_LOCKOWNER|fuse.FATTR_CTIME) == 0) {
		fs.dropPrivileges(ctx, in)
	}
	if set := attrChanges(req, in.ino); err == nil && set != (catalog.SetAttr{Ino: in.ino}) {
		err = fs.setAttr(ctx, in, set)
	}
	if err == nil {
		err = fs.getAttr(context.WithoutCancel(ctx), in, req.Pid, out)
	}
	return err
}

func (fs *FS) setAttr(ctx context.Context, in *inode, set catalog.SetAttr) error {
	err := fs.node.SetAttr(ctx, set)
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if err == nil && set.UID != nil {
		in.owner = *set.UID
	}
	if !errors.Is(err, block.ErrNotFound) {
		return err
	}
	// A removed file has no attributes but those that its open descriptors show.
	in.told.Entry = new(*in.told.Entry)
	set.Edit(in.told.Entry, time.Now().UnixNano())
	return nil
}

func attrChanges(req *fuse.SetAttrIn, ino block.Ino) catalog.SetAttr {
	set := catalog.SetAttr{Ino: ino}
	if mode, ok := req.GetMode(); ok {
		set.Permissions = &mode
	}
	if uid, ok := req.GetUID(); ok {
		set.UID = &uid
	}
	if gid, ok := req.GetGID(); ok {
		set.GID = &gid
	}
	if atime, ok := req.GetATime(); ok {
		set.Atime = new(nanoseconds(atime))
	}
	// A truncation sets the time of its draft by itself.
	const truncation = fuse.FATTR_SIZE | fuse.FATTR_MTIME_NOW
	if mtime, ok := req.GetMTime(); ok && req.Valid&truncation != truncation {
		set.Mtime = new(nanoseconds(mtime))
	}
	return set
}

// nanoseconds clamps a time to the years 1677 to 2262, which fit.
func nanoseconds(t time.Time) int64 { return int64(t.Sub(time.Unix(0, 0))) }

func (fs *FS) truncate(ctx context.Context, in *inode, req *fuse.SetAttrIn, size int64) error {
	if id, ok := req.GetFh(); ok {
		h := fs.handle(id)
		if err := fs.node.CheckLocks(ctx, in.ino); err != nil {
			return err
		}
		return h.Truncate(ctx, size)
	}
	fs.forgetNamesIfOpen(in)
	h, err := fs.node.Open(ctx, in.ino, node.Access{Write: true})
	if err != nil {
		return err
	}
	if err := h.Truncate(ctx, size); err != nil {
		h.Discard()
		return err
	}
	defer h.Close()
	return h.Flush()
}

// dropPrivileges clears setuid and setgid, which the kernel leaves to us so
// that it need not ask before every write.
func (fs *FS) dropPrivileges(ctx context.Context, in *inode) {
	if file, err := fs.fileAt(ctx, in.id); err == nil && file.Privileges() != 0 {
		fs.status(file.UID, "chmod", file.Name, fs.setAttr(ctx, in, catalog.SetAttr{Ino: in.ino, DropPrivileges: true}))
	}
}

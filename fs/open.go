package fs

import (
	"context"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/blockfs/blockfs/fs/rights"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/vfs"
)

// openRequest is what an OPEN or CREATE asks for.
type openRequest struct {
	caller      rights.Caller
	access      vfs.Access
	createMode  uint32 // the mode to make the file with, or 0 if it must exist
	synchronous bool   // each write is to be synced
}

func openRequestOf(header *fuse.InHeader, flags uint32) openRequest {
	mode, truncate := flags&syscall.O_ACCMODE, flags&syscall.O_TRUNC != 0
	access := vfs.Access{Read: mode != syscall.O_WRONLY, Write: mode != syscall.O_RDONLY || truncate, Truncate: truncate}
	access.Append = access.Write && flags&syscall.O_APPEND != 0
	synchronous := access.Write && flags&syscall.O_DSYNC != 0 // O_SYNC includes O_DSYNC
	return openRequest{caller: callerOf(header), access: access, synchronous: synchronous}
}

// needs returns the rights that the open needs on its file.
func (r openRequest) needs() (need rights.Need) {
	if r.access.Read {
		need |= rights.Read
	}
	if r.access.Write {
		need |= rights.Write
	}
	return need
}

// checkOpen refuses to open a name, if it must, before anything has been changed.
func (fs *FS) checkOpen(ctx context.Context, req openRequest, at catalog.Key, own catalog.Atomicity) error {
	// A held put needs no watch on its writer, since only its command can publish it.
	if _, isHeld := fs.resolver.tickets.Find(at.Name); req.access.Write && !isHeld {
		isPut, err := fs.resolver.names.IsAtomic(ctx, at, own)
		if isPut {
			err = fs.judge.CheckPut(req.caller.Thread)
		}
		if err != nil {
			return err
		}
	}
	return fs.handles.checkDescriptors()
}

// Open opens a file that a lookup has found.
func (fs *FS) Open(cancel <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	inode, req := fs.inodes.Get(in.NodeId), openRequestOf(&in.InHeader, in.Flags)
	return fs.errors.run(cancel, &in.InHeader, "open", inode.LastAttr.Name, func(ctx context.Context) error {
		if err := fs.checkOpen(ctx, req, inode.At.Key, inode.LastAttr.Atomicity); err != nil {
			return err
		}
		h, err := fs.resolver.open(ctx, &inode, req)
		if err != nil {
			return err
		}
		if h.file.IsPut() { // readers go on getting the last version, and so need another inode
			fs.cache.InvalidateName(fs.inodes.View(h.inode).At)
		}
		fs.notePagesOpened(h, req)
		if in.Mode&fuse.OPEN_KILL_SUIDGID != 0 {
			fs.attrs.dropPrivileges(ctx, h.inode)
		}
		*out = h.reply
		return nil
	})
}

// Create opens a file that a lookup has not found. Another node may have made it since.
func (fs *FS) Create(cancel <-chan struct{}, in *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	dir, req := fs.inodes.Get(in.NodeId), openRequestOf(&in.InHeader, in.Flags)
	req.createMode, req.access.Exclusive = syscall.S_IFREG|in.Mode&permissionBits, in.Flags&syscall.O_EXCL != 0
	return fs.errors.run(cancel, &in.InHeader, "create", name, func(ctx context.Context) error {
		if err := fs.checkOpen(ctx, req, dir.Child(name).Key, catalog.AtomicityUnset); err != nil {
			return err
		}
		h, entry, err := fs.resolver.create(ctx, &dir, name, req)
		if err != nil {
			return err
		}
		fs.notePagesOpened(h, req)
		setEntry(&out.EntryOut, &entry)
		out.OpenOut = h.reply
		return nil
	})
}

// notePagesOpened follows an open, which may have emptied a draft or moved it on to a later base.
func (fs *FS) notePagesOpened(h *fileHandle, req openRequest) {
	if req.access.Truncate {
		fs.pages.changed(h.file.Draft(), wholeFile, h.inode)
	} else {
		fs.pages.refreshed(h.file.Draft())
	}
}

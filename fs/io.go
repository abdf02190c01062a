package fs

import (
	"context"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// ioStatus is status for an operation on a handle.
func (fs *FS) ioStatus(op string, h *handle, err error) fuse.Status {
	if err == nil {
		return fuse.OK
	}
	fs.mu.Lock()
	name := h.inode.told.Name
	fs.mu.Unlock()
	return fs.status(h.uid, op, name, err)
}

// Read serves the reads that the kernel cannot serve itself.
func (fs *FS) Read(cancel <-chan struct{}, req *fuse.ReadIn, buffer []byte) (fuse.ReadResult, fuse.Status) {
	defer fs.barrier.background()()
	h, offset := fs.handle(req.Fh), int64(req.Offset)
	var data []byte
	err := restartable(cancel, req.Pid, func(ctx context.Context) (err error) {
		if data, err = h.Span(ctx, offset, int(req.Size)); data == nil && err == nil {
			var n int
			n, err = h.ReadAt(ctx, buffer[:req.Size], offset)
			data = buffer[:n]
		}
		return err
	})
	if err != nil {
		return nil, fs.ioStatus("read", h, err)
	}
	// Not as ReadResultData, for which go-fuse would set up a pipe in vain.
	return fuse.ReadResultVector([][]byte{data}), fuse.OK
}

// Write serves the writes that the kernel cannot serve itself.
func (fs *FS) Write(cancel <-chan struct{}, req *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	defer fs.barrier.background()()
	h := fs.handle(req.Fh)
	err := restartable(cancel, req.Pid, func(ctx context.Context) error {
		if err := fs.node.CheckLocks(ctx, h.inode.ino); err != nil {
			return err
		}
		if req.WriteFlags&fuse.WRITE_LOCKOWNER != 0 {
			h.lastWriter.Store(req.LockOwner)
			if err := fs.checkProcessLocks(ctx, req.LockOwner); err != nil {
				return err
			}
		}
		if req.WriteFlags&fuse.WRITE_KILL_SUIDGID != 0 {
			fs.dropPrivileges(ctx, h.inode)
		}
		if req.Flags&syscall.O_APPEND != 0 && req.WriteFlags&fuse.WRITE_CACHE == 0 {
			return h.Append(ctx, data)
		}
		return h.WriteAt(ctx, data, int64(req.Offset))
	})
	// The kernel sends no FSYNC after a synchronous write that bypasses its page cache.
	if err == nil && req.Flags&syscall.O_DSYNC != 0 {
		if err = h.SyncWrites(context.Background()); err == nil {
			err = fs.checkProcessLocks(context.Background(), h.lastWriter.Load())
		}
	}
	return uint32(len(data)), fs.ioStatus("write", h, err)
}

// Lseek finds data and holes.
func (fs *FS) Lseek(_ <-chan struct{}, req *fuse.LseekIn, out *fuse.LseekOut) fuse.Status {
	offset, found := fs.handle(req.Fh).Find(int64(req.Offset), req.Whence == unix.SEEK_HOLE)
	if !found {
		return fuse.Status(syscall.ENXIO)
	}
	out.Offset = uint64(offset)
	return fuse.OK
}

// Fallocate implements fuse.RawFileSystem.
func (fs *FS) Fallocate(cancel <-chan struct{}, req *fuse.FallocateIn) fuse.Status {
	h := fs.handle(req.Fh)
	return fs.ioStatus("fallocate", h, restartable(cancel, req.Pid, func(ctx context.Context) error {
		if err := fs.node.CheckLocks(ctx, h.inode.ino); err != nil {
			return err
		}
		return h.Allocate(ctx, req.Mode, int64(req.Offset), int64(req.Length))
	}))
}

// Fsync implements fuse.RawFileSystem.
func (fs *FS) Fsync(cancel <-chan struct{}, req *fuse.FsyncIn) fuse.Status {
	h := fs.handle(req.Fh)
	return fs.ioStatus("fsync", h, restartable(cancel, req.Pid, func(ctx context.Context) error {
		if err := fs.node.CheckLocks(ctx, h.inode.ino); err != nil {
			return err
		}
		if err := h.Sync(ctx); err != nil {
			return err
		}
		// This comes last, since the lock may have been lost while the sync waited for the master.
		return fs.checkProcessLocks(ctx, h.lastWriter.Load())
	}))
}

package fs

import (
	"context"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// Read serves the reads that the kernel cannot serve itself.
func (fs *FS) Read(cancel <-chan struct{}, in *fuse.ReadIn, buffer []byte) (fuse.ReadResult, fuse.Status) {
	fs.barrier.BeginBackground()
	defer fs.barrier.EndBackground()
	h, offset := fs.handles.file(in.Fh), int64(in.Offset)
	var data []byte
	err := restartable(cancel, &in.InHeader, func(ctx context.Context) (err error) {
		if version := h.file.Version(); version != nil && !h.hasGrown() {
			data, err = version.Span(ctx, offset, int(in.Size))
		}
		if data == nil && err == nil {
			var n int
			if n, err = h.readAt(ctx, buffer[:in.Size], offset); err == nil {
				data = buffer[:n]
			}
		}
		return err
	})
	if err != nil {
		return nil, fs.errors.handleStatus(h, "read", err)
	}
	return fuse.ReadResultData(data), fuse.OK
}

// Write serves the writes that the kernel cannot serve itself.
func (fs *FS) Write(cancel <-chan struct{}, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	fs.barrier.BeginBackground()
	defer fs.barrier.EndBackground()
	h := fs.handles.file(in.Fh)
	writer, err := h.writer()
	if err != nil {
		return 0, fs.errors.handleStatus(h, "write", err)
	}
	err = restartable(cancel, &in.InHeader, func(ctx context.Context) error {
		if err := fs.locks.CheckFile(ctx, h.ino); err != nil {
			return err
		}
		if in.WriteFlags&fuse.WRITE_LOCKOWNER != 0 {
			h.lastWriter.Store(in.LockOwner)
			if err := fs.locks.CheckProcess(ctx, in.LockOwner); err != nil {
				return err
			}
		}
		if in.WriteFlags&fuse.WRITE_KILL_SUIDGID != 0 {
			fs.attrs.dropPrivileges(ctx, h.inode)
		}
		if in.Flags&syscall.O_APPEND != 0 && in.WriteFlags&fuse.WRITE_CACHE == 0 {
			return writer.Append(ctx, data)
		}
		return writer.WriteAt(ctx, data, int64(in.Offset))
	})
	// The kernel sends no FSYNC after a synchronous write that bypasses its page cache.
	if err == nil && in.Flags&syscall.O_DSYNC != 0 {
		if err = h.file.SyncWrites(context.Background()); err == nil {
			err = fs.locks.CheckProcess(context.Background(), h.lastWriter.Load())
		}
	}
	return uint32(len(data)), fs.errors.handleStatus(h, "write", err)
}

// Lseek finds data and holes.
func (fs *FS) Lseek(_ <-chan struct{}, in *fuse.LseekIn, out *fuse.LseekOut) fuse.Status {
	h := fs.handles.file(in.Fh)
	offset, found := h.file.Find(int64(in.Offset), h.extent().Size, in.Whence == unix.SEEK_HOLE)
	if !found {
		return fuse.Status(syscall.ENXIO)
	}
	out.Offset = uint64(offset)
	return fuse.OK
}

// Fallocate reserves space in a draft, or punches a hole in it.
func (fs *FS) Fallocate(cancel <-chan struct{}, in *fuse.FallocateIn) fuse.Status {
	h := fs.handles.file(in.Fh)
	return fs.errors.handleStatus(h, "fallocate", restartable(cancel, &in.InHeader, func(ctx context.Context) error {
		if err := fs.locks.CheckFile(ctx, h.ino); err != nil {
			return err
		}
		writer, err := h.writer()
		if err != nil {
			return err
		}
		return writer.Allocate(ctx, in.Mode, int64(in.Offset), int64(in.Length))
	}))
}

// Fsync makes a file's content survive a power cut.
func (fs *FS) Fsync(cancel <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	h := fs.handles.file(in.Fh)
	return fs.errors.handleStatus(h, "fsync", restartable(cancel, &in.InHeader, func(ctx context.Context) error {
		if err := fs.locks.CheckFile(ctx, h.ino); err != nil {
			return err
		}
		if err := h.file.Sync(ctx); err != nil {
			return err
		}
		// This comes last, since a lock may have been lost while the sync waited for the master.
		return fs.locks.CheckProcess(ctx, h.lastWriter.Load())
	}))
}

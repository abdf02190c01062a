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
	h.readsBegun.Add(1)
	defer h.readsEnded.Add(1)
	readAt := h.readAt
	// Only a read into the page cache has no lock owner. A reader may have kept to another version
	// than the draft's, and its mappings must not fill the cache that it shares with writers from that.
	if in.ReadFlags&fuse.READ_LOCKOWNER == 0 && fs.pages.beginFill(h, byteRange{offset, int64(in.Size)}, threadOf(&in.InHeader)) {
		readAt = h.file.Draft().ReadAt
	}
	var data []byte
	err := restartable(cancel, &in.InHeader, func(ctx context.Context) (err error) {
		if version := h.file.Version(); version != nil && !h.hasGrown() {
			data, err = version.Span(ctx, offset, int(in.Size))
		}
		if data == nil && err == nil {
			var n int
			if n, err = readAt(ctx, buffer[:in.Size], offset); err == nil {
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
		if in.WriteFlags&fuse.WRITE_CACHE == 0 { // no process makes the write of a mapped page
			h.lastWriter.Store(new(fs.lockOwnersOf(in)))
			if err := fs.checkLastWriter(ctx, h); err != nil {
				return err
			}
		}
		if in.WriteFlags&fuse.WRITE_KILL_SUIDGID != 0 {
			fs.attrs.dropPrivileges(ctx, h.inode)
		}
		defer fs.notePagesWritten(h, in, int64(len(data)))
		if appends(in) {
			return writer.Append(ctx, data)
		}
		return writer.WriteAt(ctx, data, int64(in.Offset))
	})
	// The kernel sends no FSYNC after a synchronous write that bypasses its page cache.
	if err == nil && in.Flags&syscall.O_DSYNC != 0 {
		if err = h.file.SyncWrites(context.Background()); err == nil {
			err = fs.checkLastWriter(context.Background(), h)
		}
	}
	return uint32(len(data)), fs.errors.handleStatus(h, "write", err)
}

func appends(in *fuse.WriteIn) bool {
	return in.Flags&syscall.O_APPEND != 0 && in.WriteFlags&fuse.WRITE_CACHE == 0
}

// notePagesWritten follows a write, even one that has failed, since that may have moved the draft on.
func (fs *FS) notePagesWritten(h *fileHandle, in *fuse.WriteIn, length int64) {
	switch part := (byteRange{int64(in.Offset), length}); {
	case in.WriteFlags&fuse.WRITE_CACHE != 0:
		fs.pages.writtenBack(h, part)
	case h.usesPageCache() && in.Flags&syscall.O_DIRECT == 0: // fcntl can have set O_APPEND since the open
		misplaced := appends(in) && h.extent().Size != part.offset+length
		fs.pages.writtenThrough(h, part, threadOf(&in.InHeader), misplaced)
	case appends(in):
		fs.pages.changed(h.file.Draft(), wholeFile, nil)
	default:
		fs.pages.changed(h.file.Draft(), part, nil)
	}
}

// lockOwnersOf returns the kernel's lock owner ids for the process that makes a write. The kernel
// leaves that id out of a write through the page cache.
func (fs *FS) lockOwnersOf(in *fuse.WriteIn) []uint64 {
	if in.WriteFlags&fuse.WRITE_LOCKOWNER != 0 {
		return []uint64{in.LockOwner}
	}
	return fs.locks.OwnersOf(threadOf(&in.InHeader))
}

// checkLastWriter fails if the process that last wrote through a handle has lost a lock on any file.
func (fs *FS) checkLastWriter(ctx context.Context, h *fileHandle) error {
	if owners := h.lastWriter.Load(); owners != nil {
		for _, owner := range *owners {
			if err := fs.locks.CheckProcess(ctx, owner); err != nil {
				return err
			}
		}
	}
	return nil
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
		defer fs.pages.changed(writer.Draft(), byteRange{int64(in.Offset), int64(in.Length)}, h.inode)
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
		return fs.checkLastWriter(ctx, h)
	}))
}

package fs

import (
	"context"
	"slices"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/blockfs/blockfs/master/proto"
)

// lockTypes gives each proto.LockMode its l_type in fcntl(2).
var lockTypes = []uint32{proto.Unlocked: syscall.F_UNLCK, proto.Shared: syscall.F_RDLCK, proto.Exclusive: syscall.F_WRLCK}

func lockOf(h *fileHandle, in *fuse.LkIn) proto.Lock {
	owner := proto.LockOwner{ID: in.Owner}
	if in.LkFlags&fuse.LK_FLOCK != 0 {
		// The kernel can give its owner id to another open file before this one's release
		// has been handled. A handle's id is never used again.
		owner = proto.LockOwner{ID: in.Fh, Flock: true}
	}
	return proto.Lock{
		File: h.ino, Owner: owner, Start: in.Lk.Start, End: in.Lk.End, PID: in.Lk.Pid,
		Mode: proto.LockMode(slices.Index(lockTypes, in.Lk.Typ)),
		// Only the release frees a flock, or the lock of a reader, whose close may send no flush.
		FreedAfterClose: owner.Flock || h.file.Writer() == nil,
	}
}

// GetLk finds a lock that is in the way of another.
func (fs *FS) GetLk(cancel <-chan struct{}, in *fuse.LkIn, out *fuse.LkOut) fuse.Status {
	h := fs.handles.file(in.Fh)
	blocker, err := fs.locks.Test(interruptible(cancel), lockOf(h, in))
	out.Lk = fuse.FileLock{Start: blocker.Start, End: blocker.End, Typ: lockTypes[blocker.Mode], Pid: blocker.PID}
	return fs.errors.handleStatus(h, "test lock", err)
}

// SetLk takes, changes or frees a lock, and does not wait for other holders.
func (fs *FS) SetLk(cancel <-chan struct{}, in *fuse.LkIn) fuse.Status {
	return fs.setLock(interruptible(cancel), in, false)
}

// SetLkw is SetLk, but waits.
func (fs *FS) SetLkw(cancel <-chan struct{}, in *fuse.LkIn) fuse.Status {
	return fs.setLock(interruptible(cancel), in, true)
}

func (fs *FS) setLock(ctx context.Context, in *fuse.LkIn, wait bool) fuse.Status {
	h := fs.handles.file(in.Fh)
	lock := lockOf(h, in)
	if lock.Mode == proto.Unlocked {
		return fs.errors.handleStatus(h, "unlock", fs.locks.Unlock(ctx, h, lock))
	}
	defer fs.pages.locked(h.file.Draft())
	err := fs.locks.Lock(ctx, h, lock, wait)
	// A cached read that reaches the end looks like a seek there, and SQLite makes one of a new
	// database before it has any lock. What is written under a lock is meant for the latest bytes.
	if writer := h.file.Writer(); err == nil && writer != nil && h.usesPageCache() {
		writer.ForgetSoughtEnd()
	}
	return fs.errors.handleStatus(h, "lock", err)
}

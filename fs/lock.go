package fs

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master"
)

var lockTypes = []uint32{master.Unlocked: syscall.F_UNLCK, master.Shared: syscall.F_RDLCK, master.Exclusive: syscall.F_WRLCK}

// lockers holds, for each owner that may have locks on a file, the handle that
// it last locked through. The end of that handle frees them.
type lockers map[master.LockOwner]*locker

// locker is made anew for each lock, so that an unlock can tell if one has come since.
type locker struct{ *handle }

func lockOf(h *handle, req *fuse.LkIn) master.Lock {
	owner := master.LockOwner{ID: req.Owner}
	if req.LkFlags&fuse.LK_FLOCK != 0 {
		// The kernel's number for an open file can come again before its release.
		owner = master.LockOwner{ID: req.Fh, Flock: true}
	}
	return master.Lock{
		File: h.inode.ino, Owner: owner, Start: req.Lk.Start, End: req.Lk.End, PID: req.Lk.Pid,
		Mode:    master.LockMode(slices.Index(lockTypes, req.Lk.Typ)),
		Lingers: owner.Flock || !h.Access().Write,
	}
}

// GetLk implements fuse.RawFileSystem.
func (fs *FS) GetLk(cancel <-chan struct{}, req *fuse.LkIn, out *fuse.LkOut) fuse.Status {
	h := fs.handle(req.Fh)
	blocker, err := fs.node.TestLock(interruptible(cancel), lockOf(h, req))
	out.Lk = fuse.FileLock{Start: blocker.Start, End: blocker.End, Typ: lockTypes[blocker.Mode], Pid: blocker.PID}
	return fs.ioStatus("test lock", h, err)
}

// SetLk implements fuse.RawFileSystem.
func (fs *FS) SetLk(cancel <-chan struct{}, req *fuse.LkIn) fuse.Status {
	return fs.setLock(interruptible(cancel), req, false)
}

// SetLkw implements fuse.RawFileSystem.
func (fs *FS) SetLkw(cancel <-chan struct{}, req *fuse.LkIn) fuse.Status {
	return fs.setLock(interruptible(cancel), req, true)
}

func (fs *FS) setLock(ctx context.Context, req *fuse.LkIn, wait bool) fuse.Status {
	h := fs.handle(req.Fh)
	lock := lockOf(h, req)
	fs.awaitPredecessor(h, lock.Owner)
	if lock.Mode == master.Unlocked {
		// The check comes first, since the master does not report on a lock that has been freed.
		held := fs.checkOwnLocks(context.WithoutCancel(ctx), h, lock.Owner)
		return fs.ioStatus("unlock", h, cmp.Or(h.SetLock(ctx, lock, false), held))
	}
	if err := fs.checkOwnLocks(ctx, h, lock.Owner); err != nil {
		return fs.ioStatus("lock", h, err)
	}
	err := fs.takeLock(ctx, h, lock, wait)
	if err == nil && fs.hasLostLock(h, lock.Owner) { // during the wait
		err = master.ErrLockLost
	}
	return fs.ioStatus("lock", h, err)
}

func (fs *FS) takeLock(ctx context.Context, h *handle, lock master.Lock, wait bool) error {
	fs.mu.Lock()
	converts := fs.lockers[lock.File][lock.Owner] != nil
	fs.mu.Unlock()
	// After, since a close by the owner's other threads forgets it. And even if
	// the lock fails, since the answer may only have been lost.
	defer fs.addLocker(h, lock.Owner)
	// As in flock(2), a conversion that must wait lets go first, or two would deadlock.
	if converts && wait && lock.Owner.Flock && lock.Mode == master.Exclusive {
		if h.SetLock(ctx, lock, false) == nil {
			return nil
		}
		if err := fs.node.Unlock(lock.File, lock.Owner); err != nil {
			return err
		}
	}
	return h.SetLock(ctx, lock, wait)
}

// checkLocks fails with master.ErrLockLost if a lock on a handle's file has been
// lost, for as long as the handle that took the lock is open. All of the node's
// writers share one draft, so it fails for them all. If the file has locks and the
// node is out of touch with the master, it waits to hear, up to the timeout.
func (fs *FS) checkLocks(h *handle) error {
	return fs.node.CheckLocks(context.Background(), h.inode.ino)
}

// checkOwnLocks is checkLocks for the locks of one handle or owner.
func (fs *FS) checkOwnLocks(ctx context.Context, h *handle, owner master.LockOwner) error {
	err := fs.node.CheckLocks(ctx, h.inode.ino)
	if errors.Is(err, master.ErrLockLost) && !fs.hasLostLock(h, owner) {
		return nil
	}
	return err
}

func (fs *FS) hasLostLock(h *handle, owner master.LockOwner) bool {
	return slices.ContainsFunc(fs.node.LostLocks(h.inode.ino), func(lost master.LockOwner) bool {
		fs.mu.Lock()
		defer fs.mu.Unlock()
		through := fs.lockers[h.inode.ino][lost]
		return lost == owner || through != nil && through.handle == h
	})
}

func (fs *FS) addLocker(h *handle, owner master.LockOwner) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.lockers[h.inode.ino] == nil {
		fs.lockers[h.inode.ino] = lockers{}
	}
	fs.lockers[h.inode.ino][owner] = &locker{h}
	if fs.lockedFiles[owner] == nil {
		fs.lockedFiles[owner] = map[block.Ino]struct{}{}
	}
	fs.lockedFiles[owner][h.inode.ino] = struct{}{}
}

// awaitPredecessor lets a closed handle's locks go before its owner locks again.
// The owner of an open file description lock is that description's address,
// which the kernel can use again before we have handled its release.
func (fs *FS) awaitPredecessor(h *handle, owner master.LockOwner) {
	const releaseDelay = 50 * time.Millisecond
	fs.mu.Lock()
	before := fs.lockers[h.inode.ino][owner]
	fs.mu.Unlock()
	if before == nil || before.handle == h || !before.flushed.Load() {
		return
	}
	select {
	case <-before.released:
	case <-time.After(releaseDelay):
		if before.releasing.Load() {
			<-before.released
		}
	}
}

// unlock frees the locks on a file of the owners that match.
func (fs *FS) unlock(file block.Ino, matches func(master.LockOwner, *handle) bool) {
	owners := lockers{}
	fs.mu.Lock()
	for owner, through := range fs.lockers[file] {
		if matches(owner, through.handle) {
			owners[owner] = through
		}
	}
	fs.mu.Unlock()
	for owner, through := range owners {
		fs.status(through.uid, "unlock", "", fs.node.Unlock(file, owner))
		if slices.Contains(fs.node.LostLocks(file), owner) {
			if !through.releasing.Load() {
				continue // the loss counts until the handle ends
			}
			fs.node.ForgetLostLock(file, owner)
		}
		fs.mu.Lock()
		if fs.lockers[file][owner] == through {
			delete(fs.lockers[file], owner)
			if delete(fs.lockedFiles[owner], file); len(fs.lockedFiles[owner]) == 0 {
				delete(fs.lockedFiles, owner)
			}
		}
		if len(fs.lockers[file]) == 0 {
			delete(fs.lockers, file)
		}
		fs.mu.Unlock()
	}
}

func (fs *FS) hasLocks(file block.Ino) bool {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return len(fs.lockers[file]) > 0
}

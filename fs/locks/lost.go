package locks

import (
	"context"
	"errors"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

var errOtherLockLost = block.ErrIO.Errorf("the process has lost a lock on another file: this node was out of touch with the master, and another could take the lock")

// CheckFile fails with proto.ErrLockLost if a lock on a file has been lost, for as long as
// the handle that took it is open. All of the node's writers share one draft, so it fails
// for them all. If the file has locks and the node is out of touch with the master, it waits to hear.
func (t *Table) CheckFile(ctx context.Context, file block.Ino) error {
	return t.node.CheckLocks(ctx, file)
}

// CheckProcess fails if a process, named by the kernel's lock owner id, has lost an fcntl lock
// on any file that it still has open. It waits as CheckFile does.
//
// A lock on one file can guard others. In WAL mode SQLite locks the database once, and then
// commits by writing only the WAL, which the lock's next holder removes.
func (t *Table) CheckProcess(ctx context.Context, ownerID uint64) error {
	owner := proto.LockOwner{ID: ownerID}
	for _, file := range t.filesOf(owner) {
		switch err := t.node.CheckLocks(ctx, file); {
		case err == nil:
		case !errors.Is(err, proto.ErrLockLost):
			return err
		case slices.Contains(t.node.LostLocks(file), owner):
			return errOtherLockLost
		}
	}
	return nil
}

// checkOwn is CheckFile for only the locks of one handle or owner.
func (t *Table) checkOwn(ctx context.Context, h Handle, lock proto.Lock) error {
	err := t.node.CheckLocks(ctx, lock.File)
	if errors.Is(err, proto.ErrLockLost) && !t.hasLost(h, lock) {
		return nil
	}
	return err
}

// hasLost reports whether a lock's owner, or any owner that locked through a handle, has lost a lock on the file.
func (t *Table) hasLost(h Handle, lock proto.Lock) bool {
	return slices.ContainsFunc(t.node.LostLocks(lock.File), func(lost proto.LockOwner) bool {
		return lost == lock.Owner || t.handleOf(lock.File, lost) == h
	})
}

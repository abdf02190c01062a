package fs

import (
	"context"
	"errors"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master"
)

// A lock on one file can guard others: in WAL mode SQLite locks the database once, and
// then commits by writing only the WAL, which the lock's next holder removes. So a process
// that has lost an fcntl lock may not write or sync any file, until it closes the locked one.

var errOtherLockLost = block.ErrIO.Errorf("the process has lost a lock on another file: this node was out of touch with the master, and another could take the lock")

// checkProcessLocks fails if a process, named by the kernel's lock owner id, has lost an
// fcntl lock. If it has locks and the node is out of touch with the master, it waits to hear.
func (fs *FS) checkProcessLocks(ctx context.Context, id uint64) error {
	owner := master.LockOwner{ID: id}
	for _, file := range fs.filesLockedBy(owner) {
		err := fs.node.CheckLocks(ctx, file)
		if !errors.Is(err, master.ErrLockLost) && err != nil {
			return err
		}
		if err != nil && slices.Contains(fs.node.LostLocks(file), owner) {
			return errOtherLockLost
		}
	}
	return nil
}

func (fs *FS) filesLockedBy(owner master.LockOwner) (files []block.Ino) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for file := range fs.lockedFiles[owner] {
		files = append(files, file)
	}
	return files
}

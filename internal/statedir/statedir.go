// Package statedir keeps the directories that only one node may use: closed to
// other users, locked against other processes, and marked with their format.
package statedir

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/blockfs/blockfs/internal/block"
)

const (
	lockName = "blockfs.lock"
	// lockWait covers a node that is still stopping when umount has returned.
	lockWait  = 3 * time.Second
	lockRetry = 10 * time.Millisecond
)

// Dir is a locked private directory.
type Dir struct {
	Path string
	lock *flock.Flock
}

// Make creates a directory with mode 0700. If it exists, Make calls Check, and then gives
// it that mode.
func Make(path string) error {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	if closed, err := Check(path); closed || err != nil {
		return err
	}
	return os.Chmod(path, 0o700)
}

// Check reports whether a directory is closed to other users, and fails if a node must not
// use it. A directory that is open to others must be empty or already a node's, so that a
// mistyped path does not lock them out of their files. If others can write to it, its lock
// file does not prove that it is a node's.
func Check(path string) (closed bool, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return false, err
	}
	if owner := int(info.Sys().(*syscall.Stat_t).Uid); owner != os.Geteuid() {
		return false, fmt.Errorf("%s belongs to user %d, not to user %d", path, owner, os.Geteuid())
	}
	if info.Mode().Perm() == 0o700 {
		return true, nil
	}
	if _, err := os.Lstat(filepath.Join(path, lockName)); err != nil || info.Mode()&0o022 != 0 {
		if entries, err := os.ReadDir(path); err != nil || len(entries) > 0 {
			return false, errors.Join(fmt.Errorf("%s holds other files and is open to other users: name a new directory, or chmod it to 700", path), err)
		}
	}
	return false, nil
}

// Open makes a private directory and locks it.
func Open(path string) (*Dir, error) {
	if err := Make(path); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	lock := flock.New(filepath.Join(path, lockName))
	if _, err := lock.TryLockContext(ctx, lockRetry); errors.Is(err, context.DeadlineExceeded) {
		return nil, block.ErrBusy.Errorf("%s is in use by another node", path)
	} else if err != nil {
		return nil, err
	}
	return &Dir{Path: path, lock: lock}, nil
}

// InUse reports whether some process holds the lock that Open takes.
func InUse(path string) bool {
	lock := flock.New(filepath.Join(path, lockName), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return !free && err == nil
}

// Close unlocks the directory.
func (d *Dir) Close() error { return d.lock.Close() }

// Package locks follows the flock and fcntl locks of one mount's programs.
//
// The master grants the locks. This package remembers who may hold one, and through which
// open file, so that a close frees them and a lock that has been lost fails the right calls.
//
// An owner is recorded whenever it has asked for a lock, even in vain, since the answer
// may only have been lost. It stays recorded until its locks have been freed and, if it
// has lost one, until its open file has been released.
//
// Table.mu is the only lock, and nothing is called with it held.
package locks

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/blockfs/blockfs/fs/proc"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// Node is what the package needs of the node.
type Node interface {
	TestLock(ctx context.Context, lock proto.Lock) (proto.Lock, error)
	Unlock(file block.Ino, owner proto.LockOwner) error
	// CheckLocks fails with proto.ErrLockLost if the node has lost a lock on a file. If the file
	// has locks and the node is out of touch with the master, it waits to hear.
	CheckLocks(ctx context.Context, file block.Ino) error
	LostLocks(file block.Ino) []proto.LockOwner
	ForgetLostLock(file block.Ino, owner proto.LockOwner)
}

// Handle is an open file through which locks are taken.
type Handle interface {
	SetLock(ctx context.Context, lock proto.Lock, wait bool) error
	// Flushed reports whether one of the handle's descriptors may have been closed.
	Flushed() bool
	// Releasing reports whether the handle's release has begun, and Done is closed when that is over.
	Releasing() bool
	Done() <-chan struct{}
	// UID is the user who opened it.
	UID() uint32
}

// Table records the owners that may have locks.
type Table struct {
	node         Node
	unlockFailed func(uid uint32, err error)
	files        atomic.Int64 // len(byFile), so that a mount with no locks never takes mu

	threads proc.Processes

	mu        sync.Mutex
	processes processOwners
	byFile    map[block.Ino]map[proto.LockOwner]*request
	byOwner   map[proto.LockOwner]map[block.Ino]struct{}
}

// request is an owner's latest request for a lock on a file. Each is a new
// value, so that an unlock can tell whether another has come since it began.
type request struct{ through Handle }

// NewTable takes a function to tell when locks cannot be freed at a close, which has no result for that.
func NewTable(node Node, unlockFailed func(uid uint32, err error)) *Table {
	return &Table{
		node: node, unlockFailed: unlockFailed,
		byFile: map[block.Ino]map[proto.LockOwner]*request{}, byOwner: map[proto.LockOwner]map[block.Ino]struct{}{},
		processes: newProcessOwners(),
	}
}

// Any reports whether some owner may have a lock on a file.
func (t *Table) Any(file block.Ino) bool {
	if t.files.Load() == 0 {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.byFile[file]) > 0
}

// AnyOf reports whether a process, named by the kernel's lock owner id, may have an fcntl lock on some file.
func (t *Table) AnyOf(ownerID uint64) bool { return len(t.filesOf(proto.LockOwner{ID: ownerID})) > 0 }

// handleOf returns the handle through which an owner last asked for a lock on a file, or nil.
func (t *Table) handleOf(file block.Ino, owner proto.LockOwner) Handle {
	t.mu.Lock()
	defer t.mu.Unlock()
	if latest := t.byFile[file][owner]; latest != nil {
		return latest.through
	}
	return nil
}

func (t *Table) filesOf(owner proto.LockOwner) (files []block.Ino) {
	if t.files.Load() == 0 {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for file := range t.byOwner[owner] {
		files = append(files, file)
	}
	return files
}

// holder is an owner and its latest request.
type holder struct {
	owner proto.LockOwner
	*request
}

// holders returns those of a file's owners that match.
func (t *Table) holders(file block.Ino, matches func(holder) bool) (found []holder) {
	if t.files.Load() == 0 {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for owner, latest := range t.byFile[file] {
		if h := (holder{owner, latest}); matches(h) {
			found = append(found, h)
		}
	}
	return found
}

func (t *Table) add(lock proto.Lock, through Handle) {
	file, owner := lock.File, lock.Owner
	t.mu.Lock()
	defer t.mu.Unlock()
	t.processes.add(proc.Thread(lock.PID), owner)
	if t.byFile[file] == nil {
		t.byFile[file] = map[proto.LockOwner]*request{}
	}
	if t.byOwner[owner] == nil {
		t.byOwner[owner] = map[block.Ino]struct{}{}
	}
	t.byFile[file][owner], t.byOwner[owner][file] = &request{through}, struct{}{}
	t.files.Store(int64(len(t.byFile)))
}

// remove leaves an owner that has made another request since.
func (t *Table) remove(file block.Ino, h holder) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byFile[file][h.owner] != h.request {
		return
	}
	delete(t.byFile[file], h.owner)
	if len(t.byFile[file]) == 0 {
		delete(t.byFile, file)
	}
	delete(t.byOwner[h.owner], file)
	if len(t.byOwner[h.owner]) == 0 {
		delete(t.byOwner, h.owner)
		t.processes.remove(h.owner)
	}
	t.files.Store(int64(len(t.byFile)))
}

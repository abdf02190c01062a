package files

import (
	"context"
	"math"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/client"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/write"
)

// Locks is the flock and fcntl locks of this node's programs, which the master grants.
type Locks struct {
	self   block.NodeID
	life   context.Context
	master *client.Locks
	drafts *write.Drafts
}

func (l *Locks) setThrough(ctx context.Context, h *Handle, lock proto.Lock, wait bool) error {
	if lock.Mode == proto.Unlocked {
		return l.set(l.life, lock, wait) // freeing never waits for others, and is not to be given up
	}
	lock.ExcludesOtherNodes = isSQLiteWAL(ctx, h, lock)
	if err := l.set(ctx, lock, wait); err != nil || h.writer == nil {
		return err
	}
	return h.writer.Locked()
}

func (l *Locks) set(ctx context.Context, lock proto.Lock, wait bool) error {
	var guard uint64
	if lock.Mode != proto.Exclusive {
		guard = l.drafts.GuardLocks(lock.File, lock.Owner)
	}
	return l.master.Set(ctx, lock, wait, guard)
}

// isSQLiteWAL reports whether a lock is SQLite's on a database in WAL mode. Its
// connections rely on sharing a mapping, and on two nodes would silently lose each
// other's commits. The offsets are from SQLite's file format.
func isSQLiteWAL(ctx context.Context, h *Handle, lock proto.Lock) bool {
	const (
		lockPage, lockPageSize = 1 << 30, 512
		magic                  = "SQLite format 3\x00"
		writeVersion, wal      = 18, 2
	)
	if lock.Start < lockPage || lock.End >= lockPage+lockPageSize || !h.Access().Read {
		return false
	}
	var header [writeVersion + 1]byte
	n, _ := h.ReadAt(ctx, header[:], 0)
	return n == len(header) && string(header[:len(magic)]) == magic && header[writeVersion] == wal
}

// Unlock frees all of an owner's locks on a file.
func (l *Locks) Unlock(file block.Ino, owner proto.LockOwner) error {
	return l.set(l.life, proto.Lock{File: file, Owner: owner, End: math.MaxInt64}, false)
}

// TestLock returns a lock that is in the way of another, or one that is
// unlocked. A holder on another node has no PID.
func (l *Locks) TestLock(ctx context.Context, lock proto.Lock) (proto.Lock, error) {
	blocker, err := l.master.Test(ctx, lock)
	if blocker.Owner.Node != l.self {
		blocker.PID = 0
	}
	return blocker, err
}

// CheckLocks fails with proto.ErrLockLost if the node has lost a lock on a file. If
// the file has locks and the node is out of touch with the master, it waits to hear.
func (l *Locks) CheckLocks(ctx context.Context, file block.Ino) error {
	return l.master.Check(ctx, file)
}

// LostLocks lists the owners that are known to have lost locks on a file.
func (l *Locks) LostLocks(file block.Ino) []proto.LockOwner { return l.master.Lost(file) }

// ForgetLostLock comes once an owner can do nothing more under a lock that it lost.
func (l *Locks) ForgetLostLock(file block.Ino, owner proto.LockOwner) {
	l.master.ForgetLost(file, owner)
}

package node

import (
	"context"
	"math"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master"
)

// Programs lock a file to read what the last holder wrote. But what is written
// reaches other nodes only at the last close, which may come long after the
// unlock. So a draft with such writes keeps other nodes from locking its file
// until it ends, and taking a lock moves an unchanged draft on to the latest version.

// SetLock takes, changes or frees a lock on the handle's file.
func (h *Handle) SetLock(ctx context.Context, lock master.Lock, wait bool) error {
	if lock.Mode == master.Unlocked {
		ctx = h.node.tasks.Context() // freeing never waits for others, and is not to be given up
	} else {
		lock.OneNode = h.sharesMemory(ctx, lock)
	}
	if err := h.node.setLock(ctx, lock, wait); err != nil || lock.Mode == master.Unlocked || !h.access.Write {
		return err
	}
	d := h.draft
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.copy.Load() != nil {
		return nil
	}
	return block.IgnoreNotFound(d.rebase(h.node.tasks.Context(), false))
}

// sharesMemory reports whether a lock is SQLite's on a database in WAL mode. Its
// connections rely on sharing a mapping, and on two nodes would silently lose each
// other's commits. The offsets are from SQLite's file format.
func (h *Handle) sharesMemory(ctx context.Context, lock master.Lock) bool {
	const (
		lockPage, lockPageSize = 1 << 30, 512
		magic                  = "SQLite format 3\x00"
		writeVersion, wal      = 18, 2
	)
	if lock.Start < lockPage || lock.End >= lockPage+lockPageSize || !h.access.Read {
		return false
	}
	var header [writeVersion + 1]byte
	n, _ := h.ReadAt(ctx, header[:], 0)
	return n == len(header) && string(header[:len(magic)]) == magic && header[writeVersion] == wal
}

// Unlock frees all of an owner's locks on a file.
func (n *Node) Unlock(file block.Ino, owner master.LockOwner) error {
	return n.setLock(n.tasks.Context(), master.Lock{File: file, Owner: owner, End: math.MaxInt64}, false)
}

// TestLock returns a lock that is in the way of another, or one that is
// unlocked. A holder on another node has no PID.
func (n *Node) TestLock(ctx context.Context, lock master.Lock) (master.Lock, error) {
	blocker, err := n.master.TestLock(ctx, lock)
	if blocker.Owner.Node != n.self.ID {
		blocker.PID = 0
	}
	return blocker, err
}

func (n *Node) setLock(ctx context.Context, lock master.Lock, wait bool) error {
	var guard uint64
	if d := n.draftOf(lock.File); d != nil && lock.Mode != master.Exclusive && d.copy.Load() != nil {
		guard = d.guard(lock.Owner)
	}
	return n.master.SetLock(ctx, lock, wait, guard)
}

// guard returns the draft's claim if that should hold off other nodes' locks.
// A lock file is left out: one that is empty, or rewritten under flock.
func (d *draft) guard(owner master.LockOwner) uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	if extent, _ := d.extent(); d.claim.ID == 0 || extent.Size == 0 || owner.Flock && !d.amends {
		return 0
	}
	d.claim.Guards = true
	d.node.master.Remember(d.claim)
	return d.claim.ID
}

// checkUnlocked fails with block.ErrLocked if anyone has a lock on a file, and so
// may be relying on what they have read of it.
func (n *Node) checkUnlocked(ctx context.Context, file block.Ino) error {
	for _, flock := range []bool{false, true} {
		blocker, err := n.master.TestLock(ctx, master.Lock{File: file, Owner: master.LockOwner{Flock: flock}, End: math.MaxInt64, Mode: master.Exclusive})
		if err != nil {
			return err
		} else if blocker.Mode != master.Unlocked {
			return block.ErrLocked
		}
	}
	return nil
}

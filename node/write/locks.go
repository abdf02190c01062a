package write

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// Programs lock a file to read what the lock's last holder wrote. But what is written reaches
// other nodes only at the last close, which may come long after the unlock. So a draft with
// such writes keeps other nodes from locking its file until it ends, and taking a lock moves
// an unchanged draft on to the latest version.

// GuardLocks comes before an owner frees a lock on a file, or takes a shared one. If the file's
// draft must keep other nodes from locking it, this returns the draft's claim, and else 0.
// A lock file is exempt: one that is empty, or rewritten under flock.
func (s *Drafts) GuardLocks(file block.Ino, owner proto.LockOwner) (claim uint64) {
	d := s.table.get(file)
	if d == nil || d.content.Load() == nil {
		return 0
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	extent, _ := d.changedExtent()
	if !d.claim.Held() || extent.Size == 0 || owner.Flock && !d.claim.IsExclusive() {
		return 0
	}
	return d.claim.GuardLocks()
}

// Locked follows the taking of a lock through the writer.
func (w *Writer) Locked() error { return w.draft.rebaseIfUnchanged(w.draft.publisher.Life) }

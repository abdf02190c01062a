package proto

import (
	"slices"

	"github.com/blockfs/blockfs/internal/block"
)

// MaxLocksPerFile bounds the ranges that one file can have locked.
const MaxLocksPerFile = 4096

// LockTable holds locks by file. The leader has one for the cluster, and each node
// one for itself, which it sends when it registers. So both ends must split and merge
// ranges in the same way. It is not safe for concurrent use.
type LockTable map[block.Ino][]Lock

// Conflict returns a lock that is in the way of another.
func (t LockTable) Conflict(want Lock) (Lock, bool) {
	for _, held := range t[want.File] {
		if held.Conflicts(want) {
			return held, true
		}
	}
	return Lock{}, false
}

// Covers reports whether an owner already holds all that it asks for.
func (t LockTable) Covers(want Lock) bool {
	return slices.ContainsFunc(t[want.File], func(held Lock) bool {
		return held.Owner == want.Owner && held.Start <= want.Start && held.End >= want.End && held.Mode >= want.Mode
	})
}

// HasRoomFor reports whether a request keeps its file within MaxLocksPerFile. An
// unlock always does, and so does a lock that its owner has already.
func (t LockTable) HasRoomFor(want Lock) bool {
	return want.Mode == Unlocked || len(t[want.File]) < MaxLocksPerFile || slices.ContainsFunc(t[want.File], func(held Lock) bool {
		return held.Owner == want.Owner && held.Start <= want.Start && held.End >= want.End && held.Mode == want.Mode
	})
}

// Splits reports whether an unlock would cut one of its owner's ranges in two.
func (t LockTable) Splits(unlock Lock) bool {
	return slices.ContainsFunc(t[unlock.File], func(held Lock) bool {
		return held.Owner == unlock.Owner && held.Start < unlock.Start && held.End > unlock.End
	})
}

// Set gives an owner's range a mode, splitting and merging its other ranges.
func (t LockTable) Set(lock Lock) {
	var locks []Lock
	merged := lock
	for _, held := range t[lock.File] {
		adjacent := held.End+1 == lock.Start || lock.End+1 == held.Start
		switch {
		case held.Owner != lock.Owner || !held.Overlaps(lock) && (!adjacent || held.Mode != lock.Mode):
			locks = append(locks, held)
		case held.Mode == lock.Mode:
			merged.Start, merged.End = min(merged.Start, held.Start), max(merged.End, held.End)
		default:
			if before := held; held.Start < lock.Start {
				before.End = lock.Start - 1
				locks = append(locks, before)
			}
			if after := held; held.End > lock.End {
				after.Start = lock.End + 1
				locks = append(locks, after)
			}
		}
	}
	if lock.Mode != Unlocked {
		locks = append(locks, merged)
	}
	t[lock.File] = locks
	if len(locks) == 0 {
		delete(t, lock.File)
	}
}

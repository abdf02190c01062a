package master

import (
	"slices"

	"github.com/blockfs/blockfs/internal/block"
)

// maxLocksPerFile bounds the ranges that one file can have locked.
const maxLocksPerFile = 4096

// LockMode is the strength of a lock.
type LockMode uint8

// The modes.
const (
	Unlocked LockMode = iota
	Shared
	Exclusive
)

// LockOwner identifies who holds a lock. Locks from flock(2) and from fcntl(2)
// do not see each other, as on a local disk.
type LockOwner struct {
	Node  block.NodeID
	ID    uint64
	Flock bool `msgpack:",omitempty"`
}

// Lock is an advisory lock on a range of a file.
type Lock struct {
	File       block.Ino
	Owner      LockOwner
	Start, End uint64 // inclusive
	Mode       LockMode
	PID        uint32 `msgpack:",omitempty"`
	// Lingers marks a lock that the close of its file frees only a moment after
	// that close has returned.
	Lingers bool `msgpack:",omitempty"`
	// OneNode marks a lock that conflicts with every fcntl lock of another node.
	OneNode bool `msgpack:",omitempty"`
}

func (l Lock) overlaps(other Lock) bool { return l.Start <= other.End && other.Start <= l.End }

// conflicts reports whether a lock that is held keeps another from being granted.
func (l Lock) conflicts(want Lock) bool {
	if want.Mode == Unlocked || l.Owner == want.Owner || l.Owner.Flock != want.Owner.Flock {
		return false
	}
	return l.overlaps(want) && (l.Mode == Exclusive || want.Mode == Exclusive) ||
		l.Owner.Node != want.Owner.Node && (l.OneNode || want.OneNode)
}

// anonymous returns a lock without what tells it from the same lock of another
// owner on its node.
func (l Lock) anonymous() Lock {
	l.Owner.ID, l.PID, l.Lingers = 0, 0, false
	return l
}

func (l Lock) holder() lockHolder { return lockHolder{l.File, l.Owner} }

// lockTable holds locks by file. The master has one for the cluster, and each
// client one for its node, to register with.
type lockTable map[block.Ino][]Lock

// conflict returns a lock that is in the way of another.
func (t lockTable) conflict(want Lock) (Lock, bool) {
	for _, held := range t[want.File] {
		if held.conflicts(want) {
			return held, true
		}
	}
	return Lock{}, false
}

// covers reports whether an owner already holds all that it asks for.
func (t lockTable) covers(want Lock) bool {
	return slices.ContainsFunc(t[want.File], func(held Lock) bool {
		return held.Owner == want.Owner && held.Start <= want.Start && held.End >= want.End && held.Mode >= want.Mode
	})
}

// hasRoomFor reports whether a request keeps its file within maxLocksPerFile. An
// unlock always does, and so does a lock that its owner has already.
func (t lockTable) hasRoomFor(want Lock) bool {
	return want.Mode == Unlocked || len(t[want.File]) < maxLocksPerFile || slices.ContainsFunc(t[want.File], func(held Lock) bool {
		return held.Owner == want.Owner && held.Start <= want.Start && held.End >= want.End && held.Mode == want.Mode
	})
}

// splits reports whether an unlock would cut one of its owner's ranges in two.
func (t lockTable) splits(unlock Lock) bool {
	return slices.ContainsFunc(t[unlock.File], func(held Lock) bool {
		return held.Owner == unlock.Owner && held.Start < unlock.Start && held.End > unlock.End
	})
}

// set gives an owner's range a mode, splitting and merging its other ranges.
func (t lockTable) set(lock Lock) {
	var locks []Lock
	merged := lock
	for _, held := range t[lock.File] {
		adjacent := held.End+1 == lock.Start || lock.End+1 == held.Start
		switch {
		case held.Owner != lock.Owner || !held.overlaps(lock) && (!adjacent || held.Mode != lock.Mode):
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
	t.replace(lock.File, locks)
}

// removeNode frees a node's locks, and returns the files that had any.
func (t lockTable) removeNode(node block.NodeID) (files []block.Ino) {
	for file, locks := range t {
		if rest := slices.DeleteFunc(locks, func(l Lock) bool { return l.Owner.Node == node }); len(rest) < len(locks) {
			t.replace(file, rest)
			files = append(files, file)
		}
	}
	return files
}

func (t lockTable) replace(file block.Ino, locks []Lock) {
	t[file] = locks
	if len(locks) == 0 {
		delete(t, file)
	}
}

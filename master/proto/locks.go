package proto

import "github.com/blockfs/blockfs/internal/block"

// Calls about advisory file locks.
var (
	// LockCall takes, changes or frees a lock. A conflict is block.ErrLocked.
	LockCall = SessionMethod[LockRequest, None]{Name: "master.lock"}
	// ReadyLocksCall returns the tickets of the caller's requests that have left the
	// leader's queue. It waits up to PollWait for there to be one.
	ReadyLocksCall = SessionMethod[None, []LockTicket]{Name: "master.ready-locks"}
	// TestLockCall returns a lock that conflicts with the request, or one that is Unlocked.
	TestLockCall = SessionMethod[Lock, Lock]{Name: "master.test-lock"}
)

// ErrLockLost is the error for work that was done under a lock that has been lost.
var ErrLockLost = block.ErrIO.Errorf("a lock on the file was lost: this node was out of touch with the master, and another could take the lock")

// LockMode is the strength of a lock.
type LockMode uint8

// The modes, weakest first.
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
	// FreedAfterClose marks a lock that the close of its file frees only a moment after
	// that close has returned.
	FreedAfterClose bool `msgpack:",omitempty"`
	// ExcludesOtherNodes marks a lock that conflicts with every fcntl lock of another node.
	ExcludesOtherNodes bool `msgpack:",omitempty"`
}

// Overlaps reports whether two ranges share a byte.
func (l Lock) Overlaps(other Lock) bool { return l.Start <= other.End && other.Start <= l.End }

// Conflicts reports whether l, which is held, keeps want from being granted.
func (l Lock) Conflicts(want Lock) bool {
	if want.Mode == Unlocked || l.Owner == want.Owner || l.Owner.Flock != want.Owner.Flock {
		return false
	}
	return l.Overlaps(want) && (l.Mode == Exclusive || want.Mode == Exclusive) ||
		l.Owner.Node != want.Owner.Node && (l.ExcludesOtherNodes || want.ExcludesOtherNodes)
}

// Anonymous returns l without the fields that tell it from the same lock of another
// owner on its node.
func (l Lock) Anonymous() Lock {
	l.Owner.ID, l.PID, l.FreedAfterClose = 0, 0, false
	return l
}

// Holder returns the lock's file and owner.
func (l Lock) Holder() LockHolder { return LockHolder{l.File, l.Owner} }

// LockHolder stands for all of one owner's locks on one file, which are lost together.
type LockHolder struct {
	File  block.Ino
	Owner LockOwner
}

// LockTicket is a node's number for one of its waiting requests. It is never 0.
type LockTicket uint64

// LockRequest takes, changes or frees a lock.
//
// If it has Wait and cannot be granted, the leader queues it under its Ticket, and
// answers block.ErrLocked. Later the leader reserves the lock for it and returns the
// ticket from ReadyLocksCall, and the node repeats the request. To give up, the node
// repeats it without Wait.
type LockRequest struct {
	Lock   Lock
	Wait   bool       `msgpack:",omitempty"`
	Ticket LockTicket `msgpack:",omitempty"`
	// GuardClaim, if not 0, is the id of a claim on which the leader sets Claim.Guards.
	GuardClaim uint64 `msgpack:",omitempty"`
}

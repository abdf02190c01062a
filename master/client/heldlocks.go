package client

import (
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/bootclock"
	"github.com/blockfs/blockfs/master/proto"
)

// lockState is what a node knows about its locks on one file.
type lockState uint8

const (
	locksValid       lockState = iota // it has none, or the lease covers them
	locksUnconfirmed                  // the lease has ended, so the leader may have freed them
	locksLost                         // at least one was not restored
)

var errLocksUnconfirmed = block.ErrBusy.Errorf("the master answers too slowly to confirm the locks on the file")

func (s lockState) err() error {
	switch s {
	case locksUnconfirmed:
		return errLocksUnconfirmed
	case locksLost:
		return proto.ErrLockLost
	default:
		return nil
	}
}

// heldLocks is the node's record of the file locks that it holds, and of those that it
// has lost. It makes no calls.
//
// The record must never show more than the leader has granted, since a registration asks
// for all of it. So a lock is recorded after the leader's reply, but an unlock or a
// downgrade before the call, whose reply may be lost.
type heldLocks struct {
	mu         sync.Mutex
	table      proto.LockTable
	validUntil bootclock.Time // until then, no leader gives the locks to another node
	lost       map[block.Ino][]proto.LockOwner
}

func newHeldLocks() *heldLocks {
	return &heldLocks{table: proto.LockTable{}, lost: map[block.Ino][]proto.LockOwner{}}
}

// set records a request that the leader has granted.
func (h *heldLocks) set(lock proto.Lock) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.table.Set(lock)
}

// unlock records an unlock. The leader cannot refuse what is already recorded, so it is
// here that an unlock is kept from splitting a range past proto.MaxLocksPerFile.
func (h *heldLocks) unlock(unlock proto.Lock) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.table[unlock.File]) >= proto.MaxLocksPerFile && h.table.Splits(unlock) {
		return block.ErrTooManyLocks
	}
	h.table.Set(unlock)
	return nil
}

// tryDowngrade records a request if all it does is make an exclusive lock shared, and
// reports whether it did.
func (h *heldLocks) tryDowngrade(lock proto.Lock) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	exclusive := lock
	exclusive.Mode = proto.Exclusive
	if lock.Mode != proto.Shared || lock.ExcludesOtherNodes || !h.table.Covers(exclusive) || !h.table.HasRoomFor(lock) {
		return false
	}
	h.table.Set(lock)
	return true
}

func (h *heldLocks) all() []proto.Lock {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Concat(slices.Collect(maps.Values(h.table))...)
}

// renew applies the reply to a heartbeat. The locks that the leader refused to restore
// leave the table, so that no later registration asks for them. The rest are valid until end.
func (h *heldLocks) renew(end bootclock.Time, refused []proto.LockHolder) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, holder := range refused {
		file, owner := holder.File, holder.Owner
		if slices.ContainsFunc(h.table[file], func(held proto.Lock) bool { return held.Owner == owner }) {
			h.table.Set(proto.Lock{File: file, Owner: owner, End: math.MaxUint64, Mode: proto.Unlocked})
			owner.Node = ""
			h.lost[file] = append(h.lost[file], owner)
		}
	}
	h.validUntil = end
}

func (h *heldLocks) state(file block.Ino) lockState {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case len(h.lost[file]) > 0:
		return locksLost
	case len(h.table[file]) == 0 || bootclock.Now().Before(h.validUntil):
		return locksValid
	default:
		return locksUnconfirmed
	}
}

func (h *heldLocks) mayHaveLost() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.lost) > 0 || len(h.table) > 0 && !bootclock.Now().Before(h.validUntil)
}

func (h *heldLocks) lostOwners(file block.Ino) []proto.LockOwner {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.lost[file])
}

func (h *heldLocks) forgetLost(file block.Ino, owner proto.LockOwner) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lost[file] = slices.DeleteFunc(h.lost[file], func(lost proto.LockOwner) bool { return lost == owner })
	if len(h.lost[file]) == 0 {
		delete(h.lost, file)
	}
}

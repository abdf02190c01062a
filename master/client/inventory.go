package client

import (
	"maps"
	"slices"
	"sync"

	"github.com/blockfs/blockfs/internal/block"
)

// Store is the part of a node's store that the leader hears about and commands.
type Store interface {
	// All lists every copy. Changes lists the copies that have changed since the last
	// call of either. Both return the digest of every copy, and neither waits for a disk.
	All() ([]block.Copy, block.Digest)
	Changes() ([]block.Copy, block.Digest)
	// Changed signals that Changes has something to report.
	Changed() <-chan struct{}

	Drop(...block.VersionID)
	SetAside(...block.VersionID) error
	Pin(...block.Pin)
}

// inventory lists the node's copies for the leader.
//
// It leaves out of a registration the extra replicas that an earlier leader told the node
// to drop, while the disk is still deleting them. If the new leader counted one, it could
// drop the only other replica. And the registration must not wait for the disk.
type inventory struct {
	store Store
	// hidden has the copies that are in the store's digest, but not in the leader's.
	// Only all and changes use it, and the heartbeat never calls two of those at once.
	hidden map[block.VersionID]block.Copy

	mu       sync.Mutex
	dropping map[block.VersionID]int // how many calls of dropIf are at work on each
}

func newInventory(store Store) *inventory {
	return &inventory{store: store, dropping: map[block.VersionID]int{}}
}

func (i *inventory) changed() <-chan struct{} { return i.store.Changed() }

// dropIf drops some replicas if stillWanted, and reports whether it did. It asks only once
// they are marked, so a registration that begins after the answer leaves them out.
func (i *inventory) dropIf(ids []block.VersionID, stillWanted func() bool) bool {
	i.mark(ids, 1)
	defer i.mark(ids, -1)
	if !stillWanted() {
		return false
	}
	i.store.Drop(ids...)
	return true
}

func (i *inventory) mark(ids []block.VersionID, delta int) {
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, id := range ids {
		if i.dropping[id] += delta; i.dropping[id] == 0 {
			delete(i.dropping, id)
		}
	}
}

// marked returns the replicas that are being dropped. Call it before listing the store:
// a drop that has ended by then is in the store's list.
func (i *inventory) marked() map[block.VersionID]int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return maps.Clone(i.dropping)
}

// all is Store.All, without the replicas that are being dropped.
func (i *inventory) all() ([]block.Copy, block.Digest) {
	dropping := i.marked()
	copies, digest := i.store.All()
	i.hidden = map[block.VersionID]block.Copy{}
	copies = slices.DeleteFunc(copies, func(c block.Copy) bool {
		if dropping[c.Version] == 0 {
			return false
		}
		i.hidden[c.Version] = c
		digest.Toggle(c)
		return true
	})
	return copies, digest
}

// changes is Store.Changes, without the copies that all left out. When the drop of one
// of those has ended, its state then is reported as a change.
func (i *inventory) changes() ([]block.Copy, block.Digest) {
	if len(i.hidden) == 0 {
		return i.store.Changes()
	}
	dropping := i.marked()
	changes, digest := i.store.Changes()
	changes = slices.DeleteFunc(changes, func(c block.Copy) bool {
		_, hidden := i.hidden[c.Version]
		if hidden {
			i.hidden[c.Version] = c
		}
		return hidden
	})
	for id, c := range i.hidden {
		if dropping[id] > 0 {
			digest.Toggle(c)
		} else {
			changes = append(changes, c)
			delete(i.hidden, id)
		}
	}
	return changes, digest
}

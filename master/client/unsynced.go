package client

import (
	"slices"
	"sync"
)

// maxUnsynced is well below the number of a run's transactions that the catalog remembers.
const maxUnsynced = 32

// unsynced has the ids of the node's latest changes that have been acknowledged, and that a power
// cut to the masters could still undo. A sync lists them, so that a later leader does not answer it
// as if they were there. Such a cut undoes the latest changes first, so a few ids are enough.
type unsynced struct {
	mu  sync.Mutex
	ids []uint64
}

// note records the result of a call that makes a change, and returns that result.
func (u *unsynced) note(id uint64, result error) error {
	if result == nil {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.ids = append(u.ids[max(len(u.ids)+1-maxUnsynced, 0):], id)
	}
	return result
}

func (u *unsynced) list() []uint64 {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.ids)
}

func (u *unsynced) forget(ids []uint64) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.ids = slices.DeleteFunc(u.ids, func(id uint64) bool { return slices.Contains(ids, id) })
}

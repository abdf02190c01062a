package catalog

import (
	"maps"
	"slices"
)

const (
	// recentIDs is how many of the cluster's latest transactions are recognised if sent again.
	recentIDs = 1 << 14
	// A node that was cut off repeats its last transactions long afterwards. So each
	// of the latest olderRuns runs has olderIDs more of its own remembered.
	olderIDs, olderRuns = 256, 4096
)

// Applied reports whether the transaction with an id has taken effect already.
func (c *Catalog) Applied(id uint64) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.applied.has(id)
}

// Undone returns those of one run's transactions that the catalog lacks, although they took effect
// in about this order. It may have forgotten all but the latest. A power cut undoes those first, so it
// returns none if it has them.
func (c *Catalog) Undone(ids []uint64) []uint64 {
	c.mu.RLock()
	defer c.mu.RUnlock()
	latest := ids[max(len(ids)-olderIDs/2, 0):]
	if !slices.ContainsFunc(latest, func(id uint64) bool { return !c.applied.has(id) }) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(ids), c.applied.has)
}

// appliedIDs remembers the ids of transactions that have taken effect.
type appliedIDs struct {
	recent []uint64            // oldest first
	older  map[uint64][]uint64 // by run, oldest first
	set    map[uint64]struct{} // all of both
}

func newAppliedIDs() appliedIDs {
	return appliedIDs{older: map[uint64][]uint64{}, set: map[uint64]struct{}{}}
}

func (a *appliedIDs) has(id uint64) bool {
	_, applied := a.set[id]
	return applied
}

func (a *appliedIDs) add(id uint64) {
	a.recent, a.set[id] = append(a.recent, id), struct{}{}
	if len(a.recent) <= recentIDs {
		return
	}
	oldest := a.recent[0]
	run := oldest >> RunShift
	a.recent, a.older[run] = a.recent[1:], append(a.older[run], oldest)
	if len(a.older[run]) > olderIDs {
		delete(a.set, a.older[run][0])
		a.older[run] = a.older[run][1:]
	}
	if len(a.older) > olderRuns {
		first := slices.Min(slices.Collect(maps.Keys(a.older)))
		for _, id := range a.older[first] {
			delete(a.set, id)
		}
		delete(a.older, first)
	}
}

// all lists the ids in an order in which adding them would rebuild the same appliedIDs.
func (a *appliedIDs) all() (ids []uint64) {
	for _, run := range slices.Sorted(maps.Keys(a.older)) {
		ids = append(ids, a.older[run]...)
	}
	return append(ids, a.recent...)
}

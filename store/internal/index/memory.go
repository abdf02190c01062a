package index

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/layout"
)

// promote makes a replica on disk resident, if its level or a pin asks for that and there is room.
func (x *Index) promote(f *File, spec Spec) {
	if f.resident || !f.isReplicaOnDisk() || !spec.Level.Memory() && !f.pinned {
		return
	}
	if x.makeRoom(x.memory, f.charge, spec) {
		x.copies.willChange(f.versions.all()...)
		f.resident = true
		x.memory.used += f.charge
		x.onResidency(f, true, f.charge)
	}
}

// demote takes a resident file out of the memory budget. It stays on disk.
func (x *Index) demote(f *File) {
	if !f.resident {
		return
	}
	x.copies.willChange(f.versions.all()...)
	x.dequeue(f)
	f.resident, f.ownPages = false, false
	x.memory.used -= f.charge
	x.onResidency(f, false, f.charge)
}

// Resident describes a resident file, for locking its pages in memory.
type Resident struct {
	Name     layout.Name
	OwnPages bool // the node itself wrote or read in all of its pages in the page cache
	InUse    bool
}

// Resident reports false for a file that is not resident, or has no listed copy.
func (x *Index) Resident(f *File) (Resident, bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	ids := f.versions.all()
	if !f.resident || len(ids) == 0 {
		return Resident{}, false
	}
	newest := ids[len(ids)-1]
	return Resident{x.copies.entries[newest].location(newest).Name, f.ownPages, f.users > 0}, true
}

// ConfirmResident reports whether a file is still resident. If it is, and the caller
// has locked its pages, those count as the node's own from now on.
func (x *Index) ConfirmResident(f *File, locked bool) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	if f.resident && locked {
		f.ownPages = true
	}
	return f.resident
}

// Pin exempts copies from eviction, or ends that. A replica on disk that is pinned
// becomes resident, if there is room.
func (x *Index) Pin(orders ...block.Pin) Deletions {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, order := range orders {
		e, ok := x.copies.entries[order.Version]
		if !ok || e.file.pinned == order.Pinned {
			continue
		}
		f := e.file
		x.copies.willChange(f.versions.all()...)
		x.dequeue(f)
		if f.pinned = order.Pinned; f.pinned {
			x.promote(f, Spec{Level: order.Level})
		} else if !order.Level.Memory() {
			x.demote(f)
		}
		x.touch(f)
	}
	return x.trash.take()
}

// ReserveMemory takes part of the memory budget for something other than blocks, until
// UnreserveMemory. It evicts for that, but not once blocks are down to half of the budget.
func (x *Index) ReserveMemory(size int64) (Deletions, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	a := x.memory
	everything := evictionPlan{needed: a.used}
	everything.addOldest(a.cached, block.RDD{})
	everything.addOldest(a.replicas, block.RDD{})
	unevictable := everything.needed
	mustStay := max(unevictable, min(a.used, a.budget/2))
	if free := a.budget - a.reserved - mustStay; size > free || !x.makeRoom(a, size, Spec{}) {
		return nil, block.ErrNoSpace.Errorf("cannot reserve %s: %s is free", layout.FormatSize(size), layout.FormatSize(max(free, 0)))
	}
	a.reserved += size
	return x.trash.take(), nil
}

// UnreserveMemory gives back what ReserveMemory took.
func (x *Index) UnreserveMemory(size int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.memory.reserved -= size
}

func (x *Index) errMemoryFull(size int64, spec Spec) error {
	if spec.EvictsOnlyCached {
		return block.ErrNoSpace.Errorf("%s does not fit in memory without evicting a replica", layout.FormatSize(size))
	}
	return block.ErrNoSpace.Errorf("%s does not fit in a memory budget of %s", layout.FormatSize(size), layout.FormatSize(x.memory.budget-x.memory.reserved))
}

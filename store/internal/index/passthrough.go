package index

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/layout"
)

// The kernel writes a passthrough draft without asking for room first. The methods here
// charge for such a draft after the fact, and say when it must be stopped.

const (
	// MaxMemoryPassthrough bounds the passthrough drafts in memory. The node writes any others itself.
	MaxMemoryPassthrough = 32
	// hugePageSlack is room in a tmpfs for huge pages that are only partly used.
	hugePageSlack = 16 << 20
)

// MemoryCeiling is the most that copies and passthrough drafts may take in memory together.
// Drafts get as much again as the budget, because nothing is evicted for one until it is sealed.
func MemoryCeiling(budget int64) int64 { return 2*budget + hugePageSlack }

// DiskRoom is what a disk can offer a new passthrough draft.
type DiskRoom struct {
	Available     int64 // on its filesystem, before any eviction
	Room          int64 // for replicas
	HasHeadroom   bool
	BudgetIsLimit bool // its budget runs out before its filesystem does
}

// MakeHeadroom evicts cached copies until the disk of a draft has Headroom free, if that is possible.
func (x *Index) MakeHeadroom(d *Draft) (DiskRoom, Deletions) {
	x.mu.Lock()
	defer x.mu.Unlock()
	a := d.file.volume.account
	available := a.available()
	hasHeadroom := x.makeRoom(a, Headroom, d.spec)
	return DiskRoom{available, a.room(), hasHeadroom, a.budgetIsLimit()}, x.trash.take()
}

// KeepHeadroom evicts cached copies ahead of the passthrough drafts on a disk. It reports
// whether the disk would lack Headroom even without any cached copy.
func (x *Index) KeepHeadroom(v *Volume) (lacksHeadroom bool, _ Deletions) {
	x.mu.Lock()
	defer x.mu.Unlock()
	room := v.room()
	x.makeRoom(v.account, min(Headroom, room), Spec{})
	return room < Headroom, x.trash.take()
}

// ObserveFootprint charges for what the kernel has written to a draft.
func (x *Index) ObserveFootprint(d *Draft, footprint int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	d.stageUpTo(footprint)
}

// OutgrewMemory reports whether a passthrough draft in memory must be stopped: it could
// never be sealed, or it is large and drafts have taken all that the tier allows them.
func (x *Index) OutgrewMemory(d *Draft) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	a := x.memory
	isLarge := d.staged > hugePageSlack/MaxMemoryPassthrough
	return d.staged+d.file.charge > a.budget || isLarge && a.used+d.stagedWithoutLargest() > MemoryCeiling(a.budget)
}

// CheckDiskBudget fails for a passthrough draft that has taken its disk past the budget.
// A draft that is no larger than Headroom had its room when it began, and so passes.
func (x *Index) CheckDiskBudget(d *Draft) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if v := d.file.volume; v.tier == block.Disk && d.staged > Headroom && v.taken()-v.cachedBytes > v.budget {
		return block.ErrNoSpace.Errorf("%s does not fit in the budget of %s", layout.FormatSize(d.staged), v.device)
	}
	return nil
}

package index

import (
	"math"

	"github.com/blockfs/blockfs/internal/block"
)

const (
	// Headroom is the least room on a disk that the kernel may write a draft to. With
	// less, writes go through the store, which can refuse them.
	Headroom = 1 << 30
	// inodeHeadroom covers the inodes that estimates leave out, such as subdirectories.
	inodeHeadroom = 1024
	// Unlimited stands for a budget or a number of inodes that never runs out.
	Unlimited = math.MaxInt64
)

// Space is an amount of a filesystem.
type Space struct {
	Bytes, Inodes int64
}

// account is a budget and what counts against it: the whole memory tier's, or one disk's.
type account struct {
	tier            block.Tiers
	budget          int64
	used            int64 // the charges of files
	cachedBytes     int64 // the part of used that is cached copies
	prefetchedBytes int64 // the part of cachedBytes that is prefetched copies
	replicaBytes    int64 // the part of used that is replicas whose files are in this tier
	staged          int64 // what drafts take beyond the charges of their files
	cached          *queue

	// Only the memory tier uses these.
	replicas *queue
	reserved int64               // see Index.ReserveMemory
	staging  map[*Draft]struct{} // the drafts that make up staged

	// Only a disk uses these. Its filesystem is measured now and then. The store's own
	// changes since then are known from the account, so no decision has to ask the disk.
	setAside          int64 // see Index.ChargeSetAside
	keepFree          Space // the part of the filesystem that is left to others
	measured          Space // what the filesystem had left, less the inodes that drafts have had since
	takenWhenMeasured int64
}

func newMemoryAccount(budget int64) *account {
	return &account{tier: block.Memory, budget: budget, cached: newQueue(), replicas: newQueue(), staging: map[*Draft]struct{}{}}
}

// taken is all that counts against a disk's budget.
func (a *account) taken() int64 { return a.used + a.staged + a.setAside }

// available estimates how many bytes a disk's filesystem has left now.
func (a *account) available() int64 { return a.measured.Bytes - (a.taken() - a.takenWhenMeasured) }

// free is the room left without evicting anything. It can be negative.
func (a *account) free() int64 {
	if a.tier == block.Memory {
		return a.budget - a.reserved - a.used
	}
	return min(a.budget-a.taken(), a.available()-a.keepFree.Bytes)
}

// room is what a replica can have by evicting only cached copies.
func (a *account) room() int64 { return a.free() + a.cachedBytes }

// hasInode reports whether a disk can take another file without evicting anything.
func (a *account) hasInode() bool { return a.measured.Inodes > a.keepFree.Inodes }

// outOfInodes reports whether a disk cannot take another file, even by evicting.
func (a *account) outOfInodes() bool { return !a.hasInode() && a.cachedBytes == 0 }

// budgetIsLimit reports whether a disk's budget runs out before its filesystem does.
func (a *account) budgetIsLimit() bool { return a.budget-a.taken() < a.available()-a.keepFree.Bytes }

func (a *account) nearlyFull() bool {
	return a.tier == block.Disk && (a.available() < 2*Headroom || a.measured.Inodes < a.keepFree.Inodes+inodeHeadroom)
}

// SetMeasured records what a volume's filesystem has left.
func (x *Index) SetMeasured(v *Volume, left Space) {
	x.mu.Lock()
	defer x.mu.Unlock()
	v.measured, v.takenWhenMeasured = left, v.taken()
}

// NearlyFull reports whether a volume is a disk whose filesystem is so close to running
// out of bytes or inodes that an estimate is not good enough, and it should be measured.
func (x *Index) NearlyFull(v *Volume) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return v.nearlyFull()
}

// NearlyFullDisks returns the disks in service for which NearlyFull is true.
func (x *Index) NearlyFullDisks() (disks []*Volume) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, v := range x.disks.inService {
		if v.nearlyFull() {
			disks = append(disks, v)
		}
	}
	return disks
}

// Usage adds up the accounts of both tiers.
func (x *Index) Usage() block.Usage {
	x.mu.Lock()
	defer x.mu.Unlock()
	usage := block.Usage{
		Used:     block.Space{Memory: x.memory.used},
		Cached:   block.Space{Memory: x.memory.cachedBytes},
		Free:     block.Space{Memory: x.memory.free()},
		Reserved: x.memory.reserved,
	}
	for _, v := range x.disks.inService {
		usage.Used.Disk += v.taken()
		usage.Cached.Disk += v.cachedBytes
		if v.hasInode() {
			usage.Free.Disk += max(v.free(), 0)
		}
	}
	return usage
}

// Capacity returns the budget of each tier. A disk without one counts for what it could hold now.
func (x *Index) Capacity() block.Space {
	x.mu.Lock()
	defer x.mu.Unlock()
	return block.Space{Memory: x.memory.budget, Disk: x.disks.capacity()}
}

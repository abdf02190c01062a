package index

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/layout"
)

// Placement says what a new draft's file needs.
type Placement struct {
	Size   int64     // the bytes to find room for, as far as they are known
	Memory *Volume   // the volume to use, if the draft belongs in memory
	Avoid  []*Volume // disks to pass over
	// Temporary asks for a temporary name, where another file may have the version's final one.
	Temporary bool
}

// CheckDisks fails if no disk can take a new replica, and says why.
func (x *Index) CheckDisks() error {
	x.mu.Lock()
	defer x.mu.Unlock()
	_, err := x.disks.pick(Spec{Role: block.Replica}, layout.PageSize, nil)
	return err
}

// pickVolume chooses where a draft is written. A cached copy gets all of its room
// now, and a replica gets it as it grows. If it fails, it has evicted nothing.
func (x *Index) pickVolume(spec Spec, p Placement) (*Volume, error) {
	size := layout.RoundUp(p.Size)
	if spec.Role == block.Replica {
		if spec.Level.Disk() {
			return x.disks.pick(spec, size, p.Avoid)
		}
		if spec.EvictsOnlyCached && !x.makeRoom(x.memory, x.memory.staged+size, spec) {
			return nil, x.errMemoryFull(size, spec)
		}
		return p.Memory, nil
	}
	if spec.Level.Memory() && x.memory.admits(spec, size) && x.makeRoom(x.memory, size, spec) {
		return p.Memory, nil
	}
	if spec.Level.Disk() {
		// Older cached copies also go if the room left would be less than half of what they take.
		v, err := x.disks.pick(spec, size, p.Avoid)
		if err == nil && v.admits(spec, size) && x.makeRoom(v.account, max(size, v.cachedBytes+2*size-v.free()), spec) {
			return v, nil
		}
	}
	return nil, block.ErrNoSpace.Errorf("no room for a cached copy")
}

// takeInode counts a new file on a disk. If inodes are short, it evicts one cached copy.
func (x *Index) takeInode(v *Volume) {
	if !v.hasInode() {
		plan := evictionPlan{needed: 1}
		plan.addOldest(v.cached, block.RDD{})
		for _, f := range plan.victims {
			x.evict(f)
		}
	}
	v.measured.Inodes--
}

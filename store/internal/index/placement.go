package index

import (
	"math"
	"slices"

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
	_, err := x.pickDisk(Spec{Role: block.Replica}, layout.PageSize, nil)
	return err
}

// pickVolume chooses where a draft is written. A cached copy gets all of its room
// now, and a replica gets it as it grows. If it fails, it has evicted nothing.
func (x *Index) pickVolume(spec Spec, p Placement) (*Volume, error) {
	size := layout.RoundUp(p.Size)
	if spec.Role == block.Replica {
		if spec.Level.Disk() {
			return x.pickDisk(spec, size, p.Avoid)
		}
		if spec.NoEvict && !x.makeRoom(x.memory, x.memory.staged+size, spec) {
			return nil, x.errMemoryFull(size, spec)
		}
		return p.Memory, nil
	}
	if spec.Level.Memory() && x.makeRoom(x.memory, size, spec) {
		return p.Memory, nil
	}
	if spec.Level.Disk() {
		// Older cached copies also go if the room left would be less than half of what they take.
		v, err := x.pickDisk(spec, size, p.Avoid)
		if err == nil && x.makeRoom(v.account, max(size, v.cachedBytes+2*size-v.free()), spec) {
			return v, nil
		}
	}
	return nil, block.ErrNoSpace.Errorf("no room for a cached copy")
}

// pickDisk starts at the disk that the version hashes to, and takes the first that has
// Headroom to spare. If none has, it takes the one with most room.
func (x *Index) pickDisk(spec Spec, size int64, avoid []*Volume) (*Volume, error) {
	disks := x.answeringDisks()
	if len(disks) == 0 {
		return nil, block.ErrIO.Errorf("no disk is in service")
	}
	// Users make room by emptying files. So an empty draft that replaces a version needs
	// no room, and may use half of the inodes that are otherwise kept free.
	emptiesFile := spec.Role == block.Replica && spec.Replaces != 0 && !spec.NoEvict && size == layout.PageSize
	var roomiest *Volume
	most, lacking := size-1, "room"
	if emptiesFile {
		most = math.MinInt64
	}
	for i := range disks {
		v := disks[(int(layout.Hash(spec.Version)>>8)+i)%len(disks)]
		if slices.Contains(avoid, v) {
			continue
		}
		room := v.room()
		if spec.Role == block.Cached {
			// Cached copies leave half of the room to drafts, whose growth is seen late.
			room /= 2
		}
		switch {
		case room <= most:
		case v.outOfInodes() && (!emptiesFile || v.measured.Inodes <= v.keepFree.Inodes/2):
			lacking = "an inode"
		case room >= size+Headroom:
			return v, nil
		default:
			roomiest, most = v, room
		}
	}
	if roomiest == nil {
		return nil, block.ErrNoSpace.Errorf("no disk has %s for %s", lacking, layout.FormatSize(size))
	}
	return roomiest, nil
}

// answeringDisks returns the disks in service that are not hung. If all are hung it
// returns all, so that a write waits as it would on a local disk.
func (x *Index) answeringDisks() []*Volume {
	if len(x.inService) > 1 {
		if answering := slices.DeleteFunc(slices.Clone(x.inService), func(v *Volume) bool { return v.device.Hung() }); len(answering) > 0 {
			return answering
		}
	}
	return x.inService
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

package index

import (
	"math"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/layout"
)

// A disk with less room than this is reported as full.
const leastRoom = block.ChunkSize

// diskTable knows which disks are in service, and chooses among them. It reads their
// accounts but never changes one, and has no lock of its own.
type diskTable struct {
	all       []disk
	inService []*Volume // in the order in which they were attached
	picks     uint64    // the calls of pick, including those that only check for room
}

// disk is one of Config.Disks.
type disk struct {
	budget  int64
	volume  *Volume // nil while the disk is out of service
	problem error   // why it is out of service
}

func newDiskTable(budgets []int64) diskTable {
	all := make([]disk, len(budgets))
	for i, budget := range budgets {
		all[i].budget = budget
	}
	return diskTable{all: all}
}

func (t *diskTable) attach(number int, v *Volume) {
	t.all[number].volume, t.all[number].problem = v, nil
	t.inService = append(t.inService, v)
}

// detach records why a disk is out of service, and returns the disk as it was before.
func (t *diskTable) detach(number int, problem error) (before disk) {
	before = t.all[number]
	t.all[number].volume, t.all[number].problem = nil, problem
	t.inService = slices.DeleteFunc(t.inService, func(v *Volume) bool { return v == before.volume })
	return before
}

func (t *diskTable) capacity() (bytes int64) {
	for _, d := range t.all {
		bytes += d.budget
		if d.budget == 0 && d.volume != nil {
			bytes += d.volume.taken() + max(d.volume.free(), 0)
		}
	}
	return bytes
}

func (t *diskTable) describe() []DiskStatus {
	all := make([]DiskStatus, len(t.all))
	for i, d := range t.all {
		all[i] = DiskStatus{d.condition(), d.volume, d.problem}
	}
	return all
}

func (d disk) condition() Condition {
	switch v := d.volume; {
	case v == nil:
		return OutOfService
	case v.device.Hung():
		return Hung
	case v.room() < leastRoom:
		return Full
	case v.outOfInodes():
		return OutOfInodes
	}
	return Usable
}

// pick takes the first disk that has Headroom to spare, or else the one with most room. Each call
// starts at a hash of a counter: in strict turn, files that are large and small by turns would
// fill one disk of two.
func (t *diskTable) pick(spec Spec, size int64, avoid []*Volume) (*Volume, error) {
	disks := t.answering()
	if len(disks) == 0 {
		return nil, block.ErrIO.Errorf("no disk is in service")
	}
	// Users make room by emptying files. So an empty draft that replaces a version needs
	// no room, and may use half of the inodes that are otherwise kept free.
	emptiesFile := spec.Role == block.Replica && spec.Replaces != 0 && !spec.EvictsOnlyCached && size == layout.PageSize
	var roomiest *Volume
	most, lacking := size-1, "room"
	if emptiesFile {
		most = math.MinInt64
	}
	t.picks++
	first := int(layout.Hash(t.picks) * uint64(len(disks)) >> 32)
	for i := range disks {
		v := disks[(first+i)%len(disks)]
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

// answering returns the disks in service that are not hung. If all are hung it
// returns all, so that a write waits as it would on a local disk.
func (t *diskTable) answering() []*Volume {
	if len(t.inService) > 1 {
		if notHung := slices.DeleteFunc(slices.Clone(t.inService), func(v *Volume) bool { return v.device.Hung() }); len(notHung) > 0 {
			return notHung
		}
	}
	return t.inService
}

package store

import (
	"math"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
)

// headroom is the least room on a disk that the kernel may write a draft to.
// With less, writes go through the store, which can refuse them.
const headroom = 1 << 30

// CheckDisks says why no disk can take a new replica.
func (s *Store) CheckDisks() error {
	s.measureShortDisks()
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.pickDisk(Spec{Role: block.Replica}, pages(0), nil)
	return err
}

// The functions below choose where a draft is written. They need s.mu.

// pickVolume passes over the disks to avoid. A cached copy gets its room now; a
// replica gets it as it grows.
func (s *Store) pickVolume(spec Spec, size int64, avoid []*volume) (*volume, error) {
	if spec.Role == block.Replica {
		if spec.Level.Disk() {
			return s.pickDisk(spec, size, avoid)
		}
		if spec.Gentle && !s.makeRoom(s.memory, s.memory.staged+size, spec) {
			return nil, s.errMemoryFull(size, spec)
		}
		return s.memory, nil
	}
	if spec.Level.Memory() && s.makeRoom(s.memory, size, spec) {
		return s.memory, nil
	}
	if spec.Level.Disk() {
		disk, err := s.pickDisk(spec, size, avoid)
		if err == nil && s.makeRoom(disk, max(size, disk.cachedBytes+2*size-disk.free()), spec) {
			return disk, nil
		}
	}
	return nil, block.ErrNoSpace.Errorf("no room for a cached copy")
}

// pickDisk hashes a version to a disk, or takes the next that has headroom, or
// else the one with most room.
func (s *Store) pickDisk(spec Spec, size int64, avoid []*volume) (*volume, error) {
	disks := s.answeringDisks()
	if len(disks) == 0 {
		return nil, block.ErrIO.Errorf("no disk is in service")
	}
	// Emptying a file is how room is made, so the empty draft that replaces a
	// version needs none, and may have half of the spare inodes.
	empties := spec.Role == block.Replica && spec.Replaces != 0 && !spec.Gentle && size == pages(0)
	var roomiest *volume
	most, lacking := size-1, "room"
	if empties {
		most = math.MinInt64
	}
	for i := range disks {
		disk := disks[(int(spread(spec.Version)>>8)+i)%len(disks)]
		if slices.Contains(avoid, disk) {
			continue
		}
		room := disk.room()
		if spec.Role == block.Cached {
			// Cached copies leave half of the room to drafts, whose growth is seen late.
			room /= 2
		}
		switch {
		case room <= most:
		case !disk.hasInode() && disk.cachedBytes == 0 && (!empties || disk.measured.inodes <= disk.spareInodes/2):
			lacking = "an inode"
		case room >= size+headroom:
			return disk, nil
		default:
			roomiest, most = disk, room
		}
	}
	if roomiest == nil {
		return nil, block.ErrNoSpace.Errorf("no disk has %s for %s", lacking, bytesOf(size))
	}
	return roomiest, nil
}

// takeInode counts a new file on a disk. If inodes are short, a cached copy makes way.
func (s *Store) takeInode(disk *volume) {
	if !disk.hasInode() {
		plan := eviction{short: 1}
		plan.take(disk.cached, block.RDD{})
		for _, b := range plan.victims {
			s.evict(b)
		}
	}
	disk.measured.inodes--
}

// answeringDisks leaves out those that hang, unless all do: a write then waits, as on a local disk.
func (s *Store) answeringDisks() []*volume {
	disks := s.inService()
	if len(disks) > 1 {
		if answering := slices.DeleteFunc(slices.Clone(disks), func(v *volume) bool { return v.calls.hung() }); len(answering) > 0 {
			return answering
		}
	}
	return disks
}

func (s *Store) inService() []*volume { return s.volumes[1:] }

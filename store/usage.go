package store

import "github.com/blockfs/blockfs/internal/block"

// Usage describes the store. Its figures for free space, and for drafts that the
// kernel writes, are estimates from the last measurement: see Measure.
func (s *Store) Usage() block.Usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	usage := block.Usage{
		Used:     block.Space{Memory: s.memory.used},
		Cached:   block.Space{Memory: s.memory.cachedBytes},
		Free:     block.Space{Memory: s.memory.free()},
		Reserved: s.memory.reserved,
	}
	for _, disk := range s.inService() {
		usage.Used.Disk += disk.taken()
		usage.Cached.Disk += disk.cachedBytes
		if disk.hasInode() {
			usage.Free.Disk += max(disk.free(), 0)
		}
	}
	return usage
}

// Capacity is the budget of each tier. A disk without one counts for what it
// could hold now.
func (s *Store) Capacity() block.Space {
	s.mu.Lock()
	defer s.mu.Unlock()
	capacity := block.Space{Memory: s.memory.budget}
	for _, d := range s.disks {
		if capacity.Disk += d.Budget; d.Budget == 0 && d.vol != nil {
			capacity.Disk += d.vol.taken() + max(d.vol.free(), 0)
		}
	}
	return capacity
}

// Evicted counts all evictions so far.
func (s *Store) Evicted() block.Evictions {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.evicted
}

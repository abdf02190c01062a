package store

import (
	"github.com/blockfs/blockfs/internal/block"
)

// Reserve lends memory to something other than blocks, until Unreserve. It evicts
// for that, but not once blocks are down to half of the budget.
func (s *Store) Reserve(size int64) error {
	s.mu.Lock()
	defer s.unlock()
	v := s.memory
	evictable := eviction{short: v.used}
	evictable.take(v.cached, block.RDD{})
	evictable.take(v.replicas, block.RDD{})
	kept := max(evictable.short, min(v.used, v.budget/2))
	if free := v.budget - v.reserved - kept; size > free || !s.makeRoom(v, size, Spec{}) {
		return block.ErrNoSpace.Errorf("cannot reserve %s: %s is free", bytesOf(size), bytesOf(max(free, 0)))
	}
	v.reserved += size
	return nil
}

// Unreserve gives reserved memory back.
func (s *Store) Unreserve(size int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.memory.reserved -= size
}

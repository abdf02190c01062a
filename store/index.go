package store

import (
	"github.com/blockfs/blockfs/internal/block"
)

// The functions here keep the index, the charges and the queues in step.
// All of them need s.mu.

func (s *Store) tick() uint64 {
	s.clock++
	return s.clock
}

// newTemp numbers a temporary name.
func (s *Store) newTemp() uint32 {
	s.lastTemp = s.lastTemp%(ofFormat1-1) + 1
	return s.lastTemp
}

func (c stored) place(id block.VersionID) place {
	return place{c.blob.vol, fileName(id, c.temp)}
}

// list enters a version in the index.
func (s *Store) list(id block.VersionID, c stored) {
	s.willChange(id)
	s.copies[id] = c
	c.blob.versions.add(id)
}

// unlist takes a version out of the index, and leaves its file alone.
func (s *Store) unlist(id block.VersionID) {
	s.willChange(id)
	b := s.copies[id].blob
	delete(s.copies, id)
	delete(s.overlong, id)
	b.versions.remove(id)
	s.freeIfUnused(b)
}

// discard takes a version out of the index, and deletes its file.
func (s *Store) discard(id block.VersionID) {
	s.throwAway(s.copies[id].place(id))
	s.unlist(id)
}

// release ends one use of a blob.
func (s *Store) release(b *blob) {
	b.users--
	s.freeIfUnused(b)
}

func (s *Store) freeIfUnused(b *blob) {
	if b.users > 0 || len(b.versions.all()) > 0 {
		return
	}
	s.leaveMemory(b)
	s.dequeue(b)
	s.recharge(b, 0)
}

// recharge sets what a blob counts for, in every budget that it is under.
func (s *Store) recharge(b *blob, charge int64) {
	growth := charge - b.charge
	b.charge = charge
	b.vol.used += growth
	if b.role == block.Cached {
		b.vol.cachedBytes += growth
	} else {
		b.vol.replicaBytes += growth
	}
	if b.resident {
		s.memory.used += growth
	}
}

// queueOf returns the queue that a blob is evicted from, or nil.
func (s *Store) queueOf(b *blob) *queue {
	switch {
	case b.pinned:
		return nil
	case b.role == block.Cached:
		return b.vol.cached
	case b.vol.tier == block.Memory || b.resident:
		return s.memory.replicas
	default:
		return nil
	}
}

func (s *Store) dequeue(b *blob) {
	if b.lastUse != 0 {
		s.queueOf(b).Delete(b)
		b.lastUse = 0
	}
}

// touch makes a blob the most recently used.
func (s *Store) touch(b *blob) {
	s.dequeue(b)
	if q := s.queueOf(b); q != nil {
		b.lastUse = s.tick()
		q.ReplaceOrInsert(b)
	}
}

package store

import (
	"slices"

	"github.com/google/btree"

	"github.com/blockfs/blockfs/internal/block"
)

// queue orders blobs from least to most recently used.
type queue struct {
	*btree.BTreeG[*blob]
	// Every blob used before skipTo is a partition of skipRDD. Without this,
	// each put to an RDD that fills memory would walk all of its partitions.
	skipRDD block.RDD
	skipTo  uint64
}

func newQueue() *queue {
	const degree = 16
	return &queue{BTreeG: btree.NewG(degree, func(a, b *blob) bool { return a.lastUse < b.lastUse })}
}

// eviction is a plan to free some bytes.
type eviction struct {
	short   int64
	victims []*blob
	first   *blob // chosen ahead of the queues
}

func (e *eviction) add(b *blob) {
	if e.short > 0 && b.users == 0 && b != e.first {
		e.victims = append(e.victims, b)
		e.short -= b.charge
	}
}

// take adds the least recently used blobs of a queue, but none of one RDD.
func (e *eviction) take(q *queue, spare block.RDD) {
	if e.short <= 0 {
		return
	}
	var from blob
	if spare == q.skipRDD {
		from.lastUse = q.skipTo
	}
	leading := true
	q.AscendGreaterOrEqual(&from, func(b *blob) bool {
		if spare == (block.RDD{}) || b.rdd != spare {
			leading = false
			e.add(b)
		} else if leading {
			q.skipRDD, q.skipTo = spare, b.lastUse
		}
		return e.short > 0
	})
}

// makeRoom evicts until size bytes are free on a volume: cached copies first,
// then, for a replica coming into memory that is not gentle, the version it
// replaces and other replicas. If that would not be enough it evicts nothing.
// It needs s.mu.
func (s *Store) makeRoom(v *volume, size int64, incoming Spec) bool {
	if size > v.budget-v.reserved {
		return false
	}
	plan := eviction{short: size - v.free()}
	plan.take(v.cached, block.RDD{})
	if v.tier == block.Memory && incoming.Role == block.Replica && !incoming.Gentle {
		if old, ok := s.copies[incoming.Replaces]; ok && old.blob.role == block.Replica && (old.blob.vol.tier == block.Memory || old.blob.resident) {
			plan.add(old.blob)
			plan.first = old.blob
		}
		plan.take(v.replicas, incoming.RDD)
	}
	if plan.short > 0 {
		return false
	}
	for _, b := range plan.victims {
		s.evict(b)
	}
	return true
}

func (s *Store) evict(b *blob) {
	switch {
	case b.resident:
		s.evicted.Spilled.Add(b.charge)
		s.leaveMemory(b)
		return
	case b.role == block.Replica:
		s.evicted.Dropped.Add(b.charge)
		s.evictions.Add(1)
	default:
		s.evicted.Cached.Add(b.charge)
	}
	for _, id := range slices.Clone(b.versions.all()) {
		s.discard(id)
	}
}

// promote brings a replica on disk into memory, if there is room. It needs s.mu.
func (s *Store) promote(b *blob, spec Spec) {
	if b.resident || b.vol.tier == block.Memory || b.role != block.Replica || !spec.Level.Memory() && !b.pinned {
		return
	}
	if s.makeRoom(s.memory, b.charge, spec) {
		s.willChange(b.versions.all()...)
		b.resident = true
		s.memory.used += b.charge
		s.residents.review(b)
	}
}

// leaveMemory spills a resident replica: it stays on disk. It needs s.mu.
func (s *Store) leaveMemory(b *blob) {
	if !b.resident {
		return
	}
	s.willChange(b.versions.all()...)
	s.dequeue(b)
	b.resident, b.ownPages = false, false
	s.memory.used -= b.charge
	s.residents.review(b)
}

// DroppedReplicas counts the memory-only replicas that have been evicted.
func (s *Store) DroppedReplicas() uint64 { return s.evictions.Load() }

// WouldEvict reports whether sealing a draft may evict a memory-only replica,
// so that the caller can first drop those that have been removed.
func (d *Writer) WouldEvict() bool {
	d.mu.RLock()
	defer d.mu.RUnlock()
	s := d.store
	s.mu.Lock()
	mayEvict := !d.spec.Gentle && (d.spec.Level.Memory() || d.spec.Pinned) && s.memory.replicaBytes > 0
	fits := s.memory.room() + d.blob.charge
	s.mu.Unlock()
	if !mayEvict {
		return false
	}
	st, err := d.stat()
	return err == nil && footprint(&st) > fits
}

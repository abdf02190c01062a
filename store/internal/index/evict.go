package index

import (
	"slices"

	"github.com/google/btree"

	"github.com/blockfs/blockfs/internal/block"
)

// queue orders files from least to most recently used.
type queue struct {
	byUse *btree.BTreeG[*File]
	clock uint64 // the latest File.lastUse that it has given out
	// Every file that was last used before skipTo is a partition of skipRDD. Without
	// this, each put to an RDD that fills memory would walk all of its partitions.
	skipRDD block.RDD
	skipTo  uint64
}

func newQueue() *queue {
	const degree = 16
	return &queue{byUse: btree.NewG(degree, func(a, b *File) bool { return a.lastUse < b.lastUse })}
}

// push adds a file that is in no queue, as the most recently used.
func (q *queue) push(f *File) {
	q.clock++
	f.lastUse = q.clock
	q.byUse.ReplaceOrInsert(f)
}

func (q *queue) remove(f *File) {
	q.byUse.Delete(f)
	f.lastUse = 0
}

// queueOf returns the queue that a file is evicted from, or nil if it cannot be evicted.
func (x *Index) queueOf(f *File) *queue {
	switch {
	case f.pinned:
		return nil
	case f.role == block.Cached:
		return f.volume.cached
	case f.inMemory():
		return x.memory.replicas
	}
	return nil
}

// dequeue must come before any change that would give a file another queue.
func (x *Index) dequeue(f *File) {
	if f.lastUse != 0 {
		x.queueOf(f).remove(f)
	}
}

// touch makes a file the most recently used.
func (x *Index) touch(f *File) {
	x.dequeue(f)
	if q := x.queueOf(f); q != nil {
		q.push(f)
	}
}

// evictionPlan is a choice of files that would free some bytes.
type evictionPlan struct {
	needed  int64 // beyond what the victims free
	victims []*File
	first   *File // considered ahead of its queue, and so not to be added again
}

func (p *evictionPlan) add(f *File) {
	if p.needed > 0 && f.users == 0 && f != p.first {
		p.victims = append(p.victims, f)
		p.needed -= f.charge
	}
}

// addOldest adds the least recently used files of a queue, but no partition of one RDD.
func (p *evictionPlan) addOldest(q *queue, except block.RDD) {
	if p.needed <= 0 {
		return
	}
	var from File
	if except == q.skipRDD {
		from.lastUse = q.skipTo
	}
	allSkipped := true
	q.byUse.AscendGreaterOrEqual(&from, func(f *File) bool {
		if except == (block.RDD{}) || f.rdd != except {
			allSkipped = false
			p.add(f)
		} else if allSkipped {
			q.skipRDD, q.skipTo = except, f.lastUse
		}
		return p.needed > 0
	})
}

// makeRoom evicts until an account has size bytes free, and reports whether it could.
// If it cannot free enough, it evicts nothing.
//
// Cached copies go first. A replica that is coming into memory may then evict the
// version that it replaces, and then other replicas, but none of its own RDD.
func (x *Index) makeRoom(a *account, size int64, incoming Spec) bool {
	if size > a.budget-a.reserved {
		return false
	}
	plan := evictionPlan{needed: size - a.free()}
	plan.addOldest(a.cached, block.RDD{})
	if a.tier == block.Memory && incoming.Role == block.Replica && !incoming.EvictsOnlyCached {
		if old, ok := x.copies.entries[incoming.Replaces]; ok && old.file.role == block.Replica && old.file.inMemory() {
			plan.add(old.file)
			plan.first = old.file
		}
		plan.addOldest(a.replicas, incoming.RDD)
	}
	if plan.needed > 0 {
		return false
	}
	for _, f := range plan.victims {
		x.evict(f)
	}
	return true
}

// evict frees a file's charge. A resident file only leaves memory, and any other is deleted.
func (x *Index) evict(f *File) {
	switch {
	case f.prefetched:
		x.discardPrefetched(f.versions.all()[0])
		return
	case f.resident:
		x.evicted.Spilled.Add(f.charge)
		x.demote(f)
		return
	case f.role == block.Replica:
		x.evicted.Dropped.Add(f.charge)
		x.droppedReplicas.Add(1)
	default:
		x.evicted.Cached.Add(f.charge)
	}
	for _, id := range slices.Clone(f.versions.all()) {
		x.discard(id)
	}
}

// Evicted counts all evictions so far.
func (x *Index) Evicted() block.Evictions {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.evicted
}

// DroppedReplicas counts the memory-only replicas that have been evicted. Every put
// asks, so it does without the mutex.
func (x *Index) DroppedReplicas() uint64 { return x.droppedReplicas.Load() }

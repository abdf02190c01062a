package store

import (
	"slices"

	"github.com/blockfs/blockfs/internal/block"
)

// State returns the state of the copy of a version. It has no tiers if there is no copy.
func (s *Store) State(id block.VersionID) block.Copy { return s.index.State(id) }

// Versions lists the versions that the store has a copy of, in order.
func (s *Store) Versions() []block.VersionID {
	ids := s.index.Versions()
	slices.Sort(ids)
	return ids
}

// All returns every copy and their digest, and counts as a report.
func (s *Store) All() ([]block.Copy, block.Digest) { return s.index.All() }

// Changes returns the copies that have changed since the last report, and the digest of
// all copies. It counts as a report.
func (s *Store) Changes() ([]block.Copy, block.Digest) { return s.index.Changes() }

// Changed signals that Changes may have something to return.
func (s *Store) Changed() <-chan struct{} { return s.index.Changed() }

// Usage says how much of each tier is used and free. Its figures for free space, and for
// drafts that the kernel writes, are estimates from the last measurement: see Measure.
func (s *Store) Usage() block.Usage { return s.index.Usage() }

// Capacity returns the budget of each tier. A disk without one counts for what it could hold now.
func (s *Store) Capacity() block.Space { return s.index.Capacity() }

// Evicted counts all evictions so far.
func (s *Store) Evicted() block.Evictions { return s.index.Evicted() }

// DroppedReplicas counts the memory-only replicas that have been evicted. It takes no lock.
func (s *Store) DroppedReplicas() uint64 { return s.index.DroppedReplicas() }

// Pin exempts copies from eviction, or ends that. It brings a pinned replica on disk into
// memory, if there is room.
func (s *Store) Pin(orders ...block.Pin) { s.deleter.Run(s.index.Pin(orders...)) }

// Reserve takes part of the memory budget for something other than blocks, until
// Unreserve. It evicts for that, but not once blocks are down to half of the budget.
func (s *Store) Reserve(size int64) error {
	evictions, err := s.index.ReserveMemory(size)
	s.deleter.Run(evictions)
	return err
}

// Unreserve gives back what Reserve took.
func (s *Store) Unreserve(size int64) { s.index.UnreserveMemory(size) }

// Drop deletes the copies of these versions, and their files in quarantine. It leaves
// a copy whose Writer is still open. Open readers keep their bytes.
func (s *Store) Drop(ids ...block.VersionID) {
	s.deleter.Run(s.index.Drop(ids...))
	s.DropQuarantined(ids...)
}

// DropCached deletes the cached copies of these versions, and leaves replicas alone.
func (s *Store) DropCached(ids ...block.VersionID) { s.deleter.Run(s.index.DropCached(ids...)) }

// Quarantined returns the versions that have a file in quarantine: a replica on disk that
// is not listed, because it was found bad or is a second one. It may be the last of its
// version's bytes, so it stays until the caller calls DropQuarantined or RestoreQuarantined.
func (s *Store) Quarantined() []block.VersionID { return s.index.Quarantined() }

// DropQuarantined deletes the quarantined files of versions that can do without them.
func (s *Store) DropQuarantined(ids ...block.VersionID) {
	s.deleter.Run(s.index.DropQuarantined(ids...))
}

// RestoreQuarantined lists a quarantined file again, unless it is known to be bad. Its
// next reader will check it. This is for a version that has no other replica.
func (s *Store) RestoreQuarantined(id block.VersionID) { s.deleter.Run(s.index.RestoreQuarantined(id)) }

// Package fakestore is a list of copies with no bytes behind them. It stands in
// for a node's store wherever a master is tested or measured without real nodes.
package fakestore

import (
	"maps"
	"slices"
	"sync"

	"github.com/blockfs/blockfs/internal/block"
)

// Store implements client.Store. It is safe for concurrent use.
type Store struct {
	mu          sync.Mutex
	held        map[block.VersionID]block.Copy
	changes     []block.Copy
	digest      block.Digest
	fullReports int
}

// New returns an empty store.
func New() *Store { return &Store{held: map[block.VersionID]block.Copy{}} }

// Get returns the state of a copy. It has no tiers if there is none.
func (s *Store) Get(id block.VersionID) block.Copy {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.held[id]
}

// Has reports whether there is a copy of a version.
func (s *Store) Has(id block.VersionID) bool { return s.Get(id).Tiers != 0 }

// Set adds or changes a copy or, if it has no tiers, removes it.
func (s *Store) Set(c block.Copy) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.set(c)
	s.changes = append(s.changes, c)
}

// SetUnreported is Set, but Changes will leave it out, as if a report had been lost.
func (s *Store) SetUnreported(c block.Copy) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.set(c)
}

func (s *Store) set(c block.Copy) {
	s.digest.Toggle(s.held[c.Version])
	s.digest.Toggle(c)
	if c.Tiers == 0 {
		delete(s.held, c.Version)
	} else {
		s.held[c.Version] = c
	}
}

// FullReports counts the calls of All, of which each registration makes one.
func (s *Store) FullReports() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fullReports
}

// All lists every copy.
func (s *Store) All() ([]block.Copy, block.Digest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changes = nil
	s.fullReports++
	return slices.Collect(maps.Values(s.held)), s.digest
}

// Changes lists the copies that have changed since the last report.
func (s *Store) Changes() ([]block.Copy, block.Digest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	changes := s.changes
	s.changes = nil
	return changes, s.digest
}

// Changed never signals: changes go with the next heartbeat.
func (*Store) Changed() <-chan struct{} { return nil }

// Drop removes copies.
func (s *Store) Drop(ids ...block.VersionID) {
	for _, id := range ids {
		s.Set(block.Copy{Version: id})
	}
}

// SetAside is Drop, since there are no bytes to keep.
func (s *Store) SetAside(ids ...block.VersionID) error {
	s.Drop(ids...)
	return nil
}

// Pin marks copies as pinned, or as not.
func (s *Store) Pin(orders ...block.Pin) {
	for _, order := range orders {
		if c := s.Get(order.Version); c.Tiers != 0 {
			c.Pinned = order.Pinned
			s.Set(c)
		}
	}
}

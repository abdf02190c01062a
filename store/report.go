package store

import "github.com/blockfs/blockfs/internal/block"

// report tracks how the copies differ from what was last reported.
type report struct {
	before map[block.VersionID]block.Copy // the reported state of each changed copy
	digest block.Digest                   // of all that was reported
}

// Changed signals that Changes may have something to return.
func (s *Store) Changed() <-chan struct{} { return s.changed }

// Changes returns the copies that have changed since the last report, and the
// digest of all copies.
func (s *Store) Changes() ([]block.Copy, block.Digest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var changes []block.Copy
	for id, before := range s.report.before {
		now := s.stateOf(id)
		s.report.digest.Toggle(before)
		s.report.digest.Toggle(now)
		changes = append(changes, now)
	}
	s.report.before = map[block.VersionID]block.Copy{}
	return changes, s.report.digest
}

// All returns every copy and their digest, and counts as a report.
func (s *Store) All() ([]block.Copy, block.Digest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.report = report{before: map[block.VersionID]block.Copy{}}
	all := make([]block.Copy, 0, len(s.copies))
	for id := range s.copies {
		now := s.stateOf(id)
		s.report.digest.Toggle(now)
		all = append(all, now)
	}
	return all, s.report.digest
}

// State returns the state of the copy of a version.
func (s *Store) State(id block.VersionID) block.Copy {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stateOf(id)
}

func (s *Store) stateOf(id block.VersionID) block.Copy {
	c, ok := s.copies[id]
	if !ok {
		return block.Copy{Version: id}
	}
	state := block.Copy{Version: id, Tiers: c.blob.vol.tier, Role: c.blob.role, Pinned: c.blob.pinned}
	if c.blob.resident {
		state.Tiers |= block.Memory
	}
	return state
}

// willChange must come before any change to the state of these copies.
func (s *Store) willChange(ids ...block.VersionID) {
	for _, id := range ids {
		if _, noted := s.report.before[id]; !noted {
			s.report.before[id] = s.stateOf(id)
		}
	}
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

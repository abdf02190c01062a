package kept

import (
	"slices"
	"sync"

	"github.com/blockfs/blockfs/internal/block"
)

// Set has the drafts on one disk that wait for recovery: they have ended, or their node
// has stopped, without their having been published. The zero value is empty.
type Set struct {
	mu     sync.Mutex
	drafts []Draft
}

// Add enters drafts whose links exist.
func (s *Set) Add(drafts ...Draft) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drafts = append(s.drafts, drafts...)
}

// All returns the drafts.
func (s *Set) All() []Draft {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.drafts)
}

// HasDraftOf reports whether any of the drafts belongs to a file.
func (s *Set) HasDraftOf(file block.Ino) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.drafts, func(d Draft) bool { return d.File == file })
}

// Rebase renames a draft's link so that it has another base. On failure it returns the draft as it was.
func (s *Set) Rebase(d Draft, base block.VersionID) (Draft, error) {
	rebased := d
	rebased.Base = base
	rebased.path = New(d.path.Volume, rebased.Provenance, d.Synced, d.extent).path
	if err := d.path.RenameTo(rebased.path); err != nil {
		return d, err
	}
	s.replace(d, rebased)
	return rebased, nil
}

// Delete removes a draft and its link.
func (s *Set) Delete(d Draft) error {
	err := d.path.Remove()
	if err == nil {
		s.Forget(d)
	}
	return err
}

// Forget removes a draft whose link has gone.
func (s *Set) Forget(d Draft) { s.replace(d) }

// replace is one step, so that HasDraftOf never misses a draft that is being rebased.
func (s *Set) replace(old Draft, with ...Draft) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drafts = append(slices.DeleteFunc(s.drafts, func(d Draft) bool { return d == old }), with...)
}

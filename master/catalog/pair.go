package catalog

import "github.com/blockfs/blockfs/internal/block"

// A map output's two files come one after the other, in either order, and a
// retried map replaces both. Whichever comes second is paired with the first,
// and neither can be paired again. So one file of a new attempt never goes with
// the other of an old one.

// Paired reports whether a data file and an index are of one attempt.
func Paired(data, index *Entry) bool {
	return data.Follows != 0 && data.Follows == index.Origin || index.Follows != 0 && index.Follows == data.Origin
}

// pair notes that an entry, not yet shared, has new bytes or a new name. What it
// follows goes with its bytes.
func (s *state) pair(e *Entry) {
	delete(s.followed, e.Ino)
	_, partner, ok := block.OutputOf(e.Name)
	if !ok || e.Version.ID == 0 || e.Follows != 0 {
		return
	}
	first := s.get(Key{e.Parent, partner})
	switch {
	case first == nil || first.Version.ID == 0:
	case first.Follows == e.Origin: // they were put together
		s.followed[e.Ino] = true
	case first.Follows == 0 && !s.followed[first.Ino]:
		e.Follows, s.followed[first.Ino] = first.Origin, true
	}
}

// pairWith is pair for an entry that was put together with a version.
func (s *state) pairWith(e *Entry, partner block.VersionID) {
	delete(s.followed, e.Ino)
	e.Follows = partner
	if file, ok := s.versions[partner]; ok {
		s.followed[file] = true
	}
}

package catalog

import (
	"regexp"
	"strings"

	"github.com/blockfs/blockfs/internal/block"
)

// A map output is two files, data and index, and a retried map replaces both.
// Reading one attempt's data by another's index would give wrong bytes. So the
// file that arrives second records, in Follows, the Origin of the first, and the
// first is marked as followed. Neither can be paired again until it is replaced.
//
// An attempt that died may have left one file with no partner. The next attempt's
// first file must not be paired with that: see ofOneAttempt.

// maxTemporaries bounds the names that are looked at to find a waiting replacement.
const maxTemporaries = 256

// temporarySuffix is what a writer adds to a name until it renames the file into
// place. Spark adds a random UUID.
var temporarySuffix = regexp.MustCompile(`^\.(tmp|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})$`)

// Paired reports whether a data file and an index are of one attempt.
func Paired(data, index *Entry) bool {
	return data.Follows != 0 && data.Follows == index.Origin || index.Follows != 0 && index.Follows == data.Origin
}

// pair is called when an entry gets new bytes or a new name, before it is put. It
// pairs the entry with its partner, if both are free. A pairing survives a rename.
func (s *state) pair(e *Entry, seen *Observed) {
	_, partner, ok := block.OutputOf(e.Name)
	if !ok || e.Version.ID == 0 || e.Follows != 0 || s.followed[e.Ino] {
		return
	}
	first := s.get(Key{e.Parent, partner})
	switch {
	case first == nil || first.Version.ID == 0:
	case first.Follows == e.Origin: // they were published in one step
		s.followed[e.Ino] = true
	case first.Follows == 0 && !s.followed[first.Ino] && (seen == nil || s.ofOneAttempt(first, e, seen)):
		e.Follows, s.followed[first.Ino] = first.Origin, true
	}
}

// ofOneAttempt reports whether a file may be paired with the one that arrived before
// it. An attempt writes both in one run of one node. It has also finished with the
// first, so a replacement for that, open or under a temporary name, shows that the
// second belongs with the replacement.
func (s *state) ofOneAttempt(first, second *Entry, seen *Observed) bool {
	return first.Origin>>RunShift == second.Origin>>RunShift && seen.Rewritten != first.Origin && !s.hasNewerTemporary(first)
}

func (s *state) hasNewerTemporary(e *Entry) bool {
	prefix, looked := e.Name+".", 0
	for r := range recordsFrom(s.names, Key{e.Parent, prefix}) {
		name := r.key().Name
		if looked++; looked > maxTemporaries || !strings.HasPrefix(name, prefix) {
			break
		}
		if temporarySuffix.MatchString(name[len(e.Name):]) && r.unpack().Written > e.Written {
			return true
		}
	}
	return false
}

// pairWith pairs an entry with the version that it is published together with.
func (s *state) pairWith(e *Entry, partner block.VersionID) {
	e.Follows = partner
	if file, ok := s.versions[partner]; ok {
		s.followed[file] = true
	}
}

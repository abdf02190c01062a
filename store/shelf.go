package store

import (
	"maps"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
)

// The shelf has the files of replicas on disk that are not listed: those that
// were condemned, and second ones on a disk that came back. Each may be the last
// of its bytes, so it stays, and counts, until the version has a replica again
// or is gone. The unexported functions here need s.mu.

// maxStrikes is how often a file may fail to be read before it is taken to be
// bad. One with the wrong bytes is bad at once.
const maxStrikes = 3

func (s *Store) shelve(id block.VersionID, c stored) {
	c.blob.users++
	s.shelf[id] = append(s.shelf[id], c)
}

// unshelve takes some of a version's files off the shelf, and leaves them on disk.
func (s *Store) unshelve(id block.VersionID, take func(stored) bool) {
	files, ok := s.shelf[id]
	if !ok {
		return
	}
	s.shelf[id] = slices.DeleteFunc(files, func(c stored) bool {
		taken := take(c)
		if taken {
			s.release(c.blob)
		}
		return taken
	})
	if len(s.shelf[id]) == 0 {
		delete(s.shelf, id)
	}
}

// clearShelf deletes a version's shelved files, but for one that a draft has.
func (s *Store) clearShelf(id block.VersionID) {
	s.unshelve(id, func(c stored) bool {
		if !c.drafted {
			s.throwAway(c.place(id))
		}
		return !c.drafted
	})
}

// listOrShelve lists a replica's file, unless the version has a replica listed.
func (s *Store) listOrShelve(id block.VersionID, c stored) {
	if listed, ok := s.copies[id]; ok && listed.blob.role == block.Replica {
		s.shelve(id, c)
		return
	} else if ok {
		s.discard(id)
	}
	s.list(id, c)
}

// Quarantined returns the versions that have a file which is not listed, because it is
// damaged or a second one. Their owner must call DropQuarantined or RestoreQuarantined.
func (s *Store) Quarantined() []block.VersionID {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.shelf))
}

// DropQuarantined deletes the shelved files of versions that can do without them.
func (s *Store) DropQuarantined(ids ...block.VersionID) {
	s.mu.Lock()
	defer s.unlock()
	for _, id := range ids {
		s.clearShelf(id)
	}
}

// RestoreQuarantined lists a shelved file again, unverified, unless it is known to be
// bad. It is for a version that has no other replica.
func (s *Store) RestoreQuarantined(id block.VersionID) {
	s.mu.Lock()
	defer s.unlock()
	i := slices.IndexFunc(s.shelf[id], func(c stored) bool { return c.blob.strikes < maxStrikes })
	if i < 0 {
		return
	}
	chosen := s.shelf[id][i]
	s.shelf[id] = slices.Delete(s.shelf[id], i, i+1)
	if len(s.shelf[id]) == 0 {
		delete(s.shelf, id)
	}
	s.listOrShelve(id, chosen)
	s.release(chosen.blob)
}

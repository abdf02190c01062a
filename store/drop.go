package store

import (
	"maps"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
)

// Drop deletes the copies of these versions. Open readers keep their bytes.
func (s *Store) Drop(ids ...block.VersionID) {
	s.drop(ids, func(c stored) bool { return !c.drafted })
	s.DropQuarantined(ids...)
}

// DropCached is Drop for copies that are not replicas.
func (s *Store) DropCached(ids ...block.VersionID) {
	s.drop(ids, func(c stored) bool { return c.blob.role == block.Cached })
}

func (s *Store) drop(ids []block.VersionID, may func(stored) bool) {
	s.mu.Lock()
	defer s.unlock()
	for _, id := range ids {
		if c, ok := s.copies[id]; ok && may(c) {
			s.discard(id)
		}
	}
}

// AwaitDeletions returns once the filesystems have back the space of all that was dropped,
// but for those that hang.
func (s *Store) AwaitDeletions() {
	s.mu.Lock()
	deletions := slices.Collect(maps.Keys(s.deletions))
	s.mu.Unlock()
	awaitAll(deletions)
	s.residents.unlockLeavers()
	for _, v := range s.allVolumes() {
		if s.hasOverlong(v) {
			v.calls.unlessHung(func() { s.trim(v) })
		}
	}
}

// deletion is some files of one volume that are being deleted.
type deletion struct {
	vol   *volume
	files []place
	done  chan struct{}
}

func awaitAll(deletions []*deletion) {
	for _, d := range deletions {
		d.vol.calls.await(d.done)
	}
}

// throwAway has a file deleted once s.mu is released. It needs s.mu.
func (s *Store) throwAway(file place) {
	if file.vol.lost != nil {
		return
	}
	if _, renaming := s.renaming[file]; renaming {
		s.renaming[file] = true
		return
	}
	s.trash = append(s.trash, file)
	s.doomed[file]++
}

// unlock releases s.mu, and returns once the files that were thrown away under it
// are deleted, or their disk has hung.
func (s *Store) unlock() {
	deletions := s.startDeleting()
	s.mu.Unlock()
	awaitAll(deletions)
}

// startDeleting empties the trash in the background. The files of a disk that has
// hung wait until it answers again, since each attempt would hold a thread. It needs s.mu.
func (s *Store) startDeleting() (started []*deletion) {
	for _, file := range s.trash {
		i := slices.IndexFunc(started, func(d *deletion) bool { return d.vol == file.vol })
		switch {
		case i >= 0:
			started[i].files = append(started[i].files, file)
		case file.vol.calls.hung():
			file.vol.undeleted = append(file.vol.undeleted, file)
		default:
			started = append(started, &deletion{file.vol, []place{file}, make(chan struct{})})
		}
	}
	s.trash = nil
	for _, d := range started {
		s.deletions[d] = struct{}{}
		go s.delete(d)
	}
	return started
}

// resumeDeleting deletes what was thrown away while a disk hung.
func (s *Store) resumeDeleting(v *volume) {
	s.mu.Lock()
	defer s.unlock()
	s.trash, v.undeleted = append(s.trash, v.undeleted...), nil
}

func (s *Store) delete(d *deletion) {
	defer close(d.done)
	d.vol.loans.check()
	for _, file := range d.files {
		if err := file.remove(); err != nil {
			s.log.Warn("cannot delete a copy", "error", err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, file := range d.files {
		if s.doomed[file]--; s.doomed[file] == 0 {
			delete(s.doomed, file)
		}
	}
	delete(s.deletions, d)
	s.nameFreed.Broadcast()
}

// renameUnlocked makes a call that takes away or replaces the file at a name,
// with s.mu released meanwhile. It first waits until no deletion or other such call
// is under way there. If the name is thrown away during the call, that is put off,
// and is done only if the call fails. It needs s.mu.
func (s *Store) renameUnlocked(name place, call func() error) error {
	for _, busy := s.renaming[name]; busy || s.doomed[name] > 0; _, busy = s.renaming[name] {
		s.nameFreed.Wait()
	}
	s.renaming[name] = false
	s.mu.Unlock()
	err := call()
	s.mu.Lock()
	thrownAway := s.renaming[name]
	delete(s.renaming, name)
	if thrownAway && err != nil {
		s.throwAway(name)
	}
	s.nameFreed.Broadcast()
	return err
}

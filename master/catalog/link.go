package catalog

import (
	"github.com/blockfs/blockfs/internal/block"
)

// dirFor checks that a key can name an entry, and returns its directory.
func (s *state) dirFor(at Key) (*Entry, error) {
	if err := CheckName(at.Name); err != nil {
		return nil, err
	}
	dir, err := s.find(Self(at.Dir))
	if err == nil && !dir.IsDir() {
		return nil, block.ErrNotDir
	}
	return dir, err
}

func (s *state) child(at Key) (*Entry, error) {
	if _, err := s.dirFor(at); err != nil {
		return nil, err
	}
	return s.find(at)
}

func checkRemovable(e *Entry, wantDir bool) error {
	switch {
	case e.IsDir() && !wantDir:
		return block.ErrIsDir
	case !e.IsDir() && wantDir:
		return block.ErrNotDir
	case e.Children > 0:
		return block.ErrNotEmpty
	}
	return nil
}

// link puts an entry into a directory. The entry must be the caller's own copy.
func (s *state) link(e *Entry, at Key, now int64, seen *Observed) {
	moved := e.Parent != at.Dir
	e.Parent, e.Name, e.Ctime = at.Dir, at.Name, now
	if moved {
		s.inheritTTL(e)
	}
	s.pair(e, seen)
	s.put(e)
	s.countChild(e, +1, now)
}

func (s *state) unlink(e *Entry, now int64) {
	s.remove(e)
	s.countChild(e, -1, now)
}

// destroy unlinks an entry for good, and drops its versions.
func (s *state) destroy(e *Entry, now int64, result *Result) {
	s.unlink(e, now)
	delete(s.followed, e.Ino)
	result.Dropped = append(result.Dropped, e.versionIDs()...)
	s.fallbacks.drop(e.Ino, result)
}

func (s *state) countChild(e *Entry, change int32, now int64) {
	dir := *s.inode(e.Parent)
	dir.Children += uint32(change)
	if e.IsDir() {
		dir.Subdirs += uint32(change)
	}
	dir.Mtime, dir.Ctime = now, now
	s.put(&dir)
}

package catalog

import (
	"maps"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
)

// Fallback is what a file goes back to if a power cut loses its current version.
// A file has one from when a version on disk is replaced by one that has not been
// synced, until ConfirmSync. Its versions are not garbage meanwhile, though FileOf
// does not find them.
type Fallback struct {
	File block.Ino
	// Entry is the file, or the one whose name it took, as it was when it was replaced.
	Entry *Entry
	// Next, if set, is a later state that was replaced while its version was being
	// synced. It lets the fallback of a file that is replaced all the time advance.
	Next *Entry `msgpack:",omitempty"`
	// Holders are the nodes that may have a copy of the file's current version.
	Holders []block.NodeID `msgpack:",omitempty"`
}

func (f Fallback) versionIDs() (ids []block.VersionID) {
	for _, e := range []*Entry{f.Entry, f.Next} {
		if e != nil {
			ids = append(ids, e.Version.ID)
		}
	}
	return ids
}

// fallbacks indexes the fallbacks. They are kept apart from the entries, since few
// files have one, and no node needs to hear of it.
type fallbacks struct {
	byFile    map[block.Ino]Fallback
	byVersion map[block.VersionID]block.Ino
}

func newFallbacks() fallbacks {
	return fallbacks{map[block.Ino]Fallback{}, map[block.VersionID]block.Ino{}}
}

func (x fallbacks) add(f Fallback) {
	x.byFile[f.File] = f
	for _, id := range f.versionIDs() {
		x.byVersion[id] = f.File
	}
}

// take removes and returns a file's fallback. Its Entry is nil if there is none.
func (x fallbacks) take(file block.Ino) Fallback {
	f := x.byFile[file]
	delete(x.byFile, file)
	for _, id := range f.versionIDs() {
		delete(x.byVersion, id)
	}
	return f
}

// drop removes a file's fallback, if it has one, and reports its versions as dropped.
func (x fallbacks) drop(file block.Ino, result *Result) {
	result.Dropped = append(result.Dropped, x.take(file).versionIDs()...)
}

func (x fallbacks) all() (list []Fallback) {
	for _, file := range slices.Sorted(maps.Keys(x.byFile)) {
		list = append(list, x.byFile[file])
	}
	return list
}

// Fallbacks lists every fallback.
func (c *Catalog) Fallbacks() []Fallback {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.fallbacks.all()
}

// FallbackOf returns a file's fallback.
func (c *Catalog) FallbackOf(file block.Ino) (Fallback, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	f, ok := c.fallbacks.byFile[file]
	return f, ok
}

// FallbackWith returns the fallback that keeps a version, and its file as it is now.
// The file is nil if there is none.
func (c *Catalog) FallbackWith(id block.VersionID) (Fallback, *Entry) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	file := c.fallbacks.byVersion[id]
	return c.fallbacks.byFile[file], c.inode(file)
}

// Keeps reports whether a version is published, pending or in a fallback.
func (c *Catalog) Keeps(id block.VersionID) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.versions[id] != 0 || c.fallbacks.byVersion[id] != 0
}

// OnDisk reports whether the entry has a version at a level with disk.
func (e *Entry) OnDisk() bool { return e.Version.ID != 0 && e.Version.Level.Disk() }

// needsFallback reports whether a file's bytes are meant for disk, but may not be there yet.
func (e *Entry) needsFallback() bool {
	return !e.Synced && (e.OnDisk() || e.IsFile() && e.Version.ID == 0 && e.Level.Disk())
}

// supersede drops the published version of an entry whose place another takes, or
// keeps it in the fallback of that other, which must have none.
func (s *state) supersede(old, next *Entry, seen *Observed, result *Result) {
	f, id := s.fallbacks.take(old.Ino), old.Version.ID
	drop := func(ids ...block.VersionID) {
		result.Dropped = append(result.Dropped, slices.DeleteFunc(ids, func(id block.VersionID) bool { return id == 0 })...)
	}
	if seen == nil || !next.needsFallback() {
		drop(append(f.versionIDs(), id)...)
		return
	}
	delete(s.versions, id)
	old = new(*old)
	old.Pending = nil
	switch {
	case old.OnDisk() && f.Entry == nil:
		f.Entry = old
	case old.OnDisk() && seen.Syncing == id:
		if f.Next != nil {
			drop(f.Next.Version.ID)
		}
		f.Next = old
	default:
		drop(id)
	}
	if f.Entry != nil {
		f.File, f.Holders = next.Ino, seen.Holders
		s.fallbacks.add(f)
	}
}

// supersedeByRename is supersede for an entry whose name another takes.
func (s *state) supersedeByRename(old, moved *Entry, seen *Observed, result *Result) {
	if old.Pending != nil {
		result.Dropped = append(result.Dropped, old.Pending.Version.ID)
	}
	own, hasOwn := s.fallbacks.byFile[moved.Ino]
	switch {
	case hasOwn && own.Entry.Version.Size > 0:
		seen = nil // the leader could not sync the moved file, whose own earlier bytes come first
	case seen != nil && moved.Version.Size > 0 && len(seen.Holders) == 0:
		seen = nil // the moved file is lost already, and not by a power cut after the rename
	default:
		s.fallbacks.drop(moved.Ino, result)
	}
	s.supersede(old, moved, seen, result)
}

// ConfirmSync records that the replicas of some versions have been synced. A file
// that still has such a version drops its fallback. One that has been replaced
// again falls back to that version from now on.
type ConfirmSync struct {
	Versions []block.VersionID `msgpack:",omitempty"`
	// Unwritten are files with nothing to sync, as long as they have no version.
	Unwritten []block.Ino `msgpack:",omitempty"`
}

func (*ConfirmSync) touches() []Key { return nil }

func (op *ConfirmSync) apply(s *state, _ int64, result *Result) error {
	dropIfAt := func(file block.Ino, id block.VersionID) {
		if e := s.inode(file); e != nil && e.Version.ID == id {
			s.fallbacks.drop(file, result)
		}
	}
	for _, file := range op.Unwritten {
		dropIfAt(file, 0)
	}
	for _, id := range op.Versions {
		dropIfAt(s.versions[id], id)
		if f := s.fallbacks.byFile[s.fallbacks.byVersion[id]]; f.Next != nil && f.Next.Version.ID == id {
			s.fallbacks.take(f.File)
			result.Dropped = append(result.Dropped, f.Entry.Version.ID)
			f.Entry, f.Next = f.Next, nil
			s.fallbacks.add(f)
		}
	}
	return nil
}

// Revert puts a file back to its fallback, because its version has been lost. It
// fails if the file has another version by now, or is about to get one.
type Revert FileVersion

func (op *Revert) touches() []Key { return []Key{Self(op.File)} }

func (op *Revert) apply(s *state, now int64, result *Result) error {
	f, ok := s.fallbacks.byFile[op.File]
	lost := s.inode(op.File)
	if !ok || op.Version == 0 || lost.Version.ID != op.Version {
		return block.ErrNotFound
	}
	if _, awaited := s.nodes[lost.SyncedDraft]; awaited || lost.Pending != nil {
		return block.ErrBusy
	}
	s.fallbacks.take(op.File)
	result.Dropped = slices.Concat(f.versionIDs()[1:], []block.VersionID{op.Version}) // all but f.Entry
	// The owner and mode go back too. After a rename the bytes are another file's,
	// and must not be opened to those who could not read that.
	e := new(*f.Entry)
	e.Ino, e.Parent, e.Name, e.Ctime, e.SyncedDraft = lost.Ino, lost.Parent, lost.Name, now, ""
	e.Pinned, e.TTL, e.OwnTTL = lost.Pinned, lost.TTL, lost.OwnTTL
	if _, _, ok := block.OutputOf(e.Name); ok {
		s.followed[e.Ino] = true // it is of an earlier attempt than any file that arrives later
	}
	s.versions[e.Version.ID] = e.Ino
	s.put(e)
	return nil
}

// restoreFallback adds a fallback of a snapshot whose entries have been restored.
func (s *state) restoreFallback(f Fallback) error {
	sound := func(e *Entry) bool {
		return e.IsFile() && e.OnDisk() && e.Pending == nil && e.Children == 0 && e.check() == nil
	}
	if file := s.inode(f.File); file == nil || !file.IsFile() || f.Entry == nil || !sound(f.Entry) || f.Next != nil && !sound(f.Next) {
		return block.ErrCorrupt.Errorf("the catalog's fallback for file %d is damaged", f.File)
	}
	s.fallbacks.add(f)
	return nil
}

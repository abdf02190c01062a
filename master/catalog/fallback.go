package catalog

import "github.com/blockfs/blockfs/internal/block"

// Fallback is what a file goes back to if a power cut loses its current version.
// A file gets one when its version on disk is replaced by one that has not been
// synced, and has it until ConfirmSync. Meanwhile the fallback's versions are not
// garbage, though FileOf does not find them.
type Fallback struct {
	File block.Ino
	// Entry is the file, or the one whose name it took, as it was when it was replaced.
	Entry *Inode
	// Next, if set, is a later state of the file, which was replaced while its version
	// was being synced. With it, the fallback advances even if the file is replaced
	// faster than it can be synced.
	Next *Inode
	// Holders are the nodes that may have a copy of the file's current version.
	Holders []block.NodeID
}

func (f Fallback) versionIDs() (ids []block.VersionID) {
	for _, in := range []*Inode{f.Entry, f.Next} {
		if in != nil {
			ids = append(ids, in.Version.ID)
		}
	}
	return ids
}

// needsFallback reports whether a file's bytes are meant for disk, but may not be there yet.
func (in *Inode) needsFallback() bool {
	return !in.Synced && (in.OnDisk() || in.IsFile() && in.Version.ID == 0 && in.Level.Disk())
}

// withoutPending returns the copy of an inode that a fallback keeps.
func (in *Inode) withoutPending() *Inode {
	kept := new(*in)
	kept.Pending = nil
	return kept
}

// Fallbacks lists every fallback, in order of file.
func (c *Catalog) Fallbacks() []Fallback {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.versions.allFallbacks()
}

// FallbackOf returns a file's fallback.
func (c *Catalog) FallbackOf(file block.Ino) (Fallback, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.versions.fallbackOf(file)
}

// FallbackWith returns the fallback that keeps a version, and its file as it is now.
// The file is nil if no fallback keeps the version.
func (c *Catalog) FallbackWith(id block.VersionID) (Fallback, *Entry) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	f := c.versions.fallbackWith(id)
	return f, c.tree.byIno(f.File)
}

// ConfirmSync records that the leader has had the replicas of some versions synced.
// A file that still has such a version drops its fallback. A file that has been
// replaced again falls back to that version from now on.
type ConfirmSync struct {
	Versions []block.VersionID `msgpack:",omitempty"`
	// Unwritten are files that had no version to sync. Each drops its fallback if it
	// still has none.
	Unwritten []block.Ino `msgpack:",omitempty"`
}

func (*ConfirmSync) touches() []Key { return nil }

func (op *ConfirmSync) apply(s *state, _ int64, result *Result) error {
	dropIfCurrent := func(file block.Ino, id block.VersionID) {
		if e := s.tree.byIno(file); e != nil && e.Version.ID == id {
			s.versions.dropFallback(file, result)
		}
	}
	for _, file := range op.Unwritten {
		dropIfCurrent(file, 0)
	}
	for _, id := range op.Versions {
		dropIfCurrent(s.versions.fileOf(id), id)
		s.versions.advanceFallback(id, result)
	}
	return nil
}

// Revert puts a file back to its fallback, because the given version has been lost.
// It fails if the file has another version by now, or is about to get one.
type Revert FileVersion

func (op *Revert) touches() []Key { return []Key{Self(op.File)} }

func (op *Revert) apply(s *state, now int64, result *Result) error {
	f, ok := s.versions.fallbackOf(op.File)
	lost := s.tree.byIno(op.File)
	if !ok || op.Version == 0 || lost.Version.ID != op.Version {
		return block.ErrNotFound
	}
	if s.nodes.knows(lost.SyncedDraft) || lost.Pending != nil {
		return block.ErrBusy
	}
	s.versions.takeFallback(op.File)
	if f.Next != nil {
		result.drop(f.Next.Version.ID)
	}
	result.drop(op.Version)
	// The owner and mode go back too. After a rename the fallback's bytes are another
	// file's, and must stay closed to those who could not read that file.
	e := &Entry{lost.Dirent, *f.Entry}
	e.Ctime, e.SyncedDraft, e.FurtherNames = now, "", lost.FurtherNames
	e.Pinned, e.TTL, e.OwnTTL = lost.Pinned, lost.TTL, lost.OwnTTL
	e.Atomicity, e.KeptAtomicity = lost.Atomicity, lost.KeptAtomicity
	if _, _, isMapOutput := block.OutputOf(s.tree.outputName(e).Name); isMapOutput {
		s.pairs.take(e.Ino) // it is of an earlier attempt than any file that arrives later
	}
	s.versions.add(e.Version.ID, e.Ino)
	s.tree.put(e)
	return nil
}

package catalog

import (
	"maps"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
)

// versionTable knows which file needs each version, as its published or pending
// version or in its Fallback. A version that no file needs is garbage.
//
// Fallbacks are here and not in the inodes, since few files have one, and no node
// needs to hear of it.
type versionTable struct {
	files         undoableMap[block.VersionID, block.Ino] // published and pending versions
	fallbacks     undoableMap[block.Ino, Fallback]
	fallbackFiles undoableMap[block.VersionID, block.Ino] // the versions in fallbacks
}

func newVersionTable(undo *undoLog) versionTable {
	return versionTable{
		files:         newUndoableMap[block.VersionID, block.Ino](undo),
		fallbacks:     newUndoableMap[block.Ino, Fallback](undo),
		fallbackFiles: newUndoableMap[block.VersionID, block.Ino](undo),
	}
}

// FileOf returns the file that has a version, published or pending, or nil.
func (c *Catalog) FileOf(id block.VersionID) *Entry {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.tree.byIno(c.versions.fileOf(id))
}

// Has reports whether a version is published or pending.
func (c *Catalog) Has(id block.VersionID) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.versions.fileOf(id) != 0
}

// Keeps reports whether a version is published, pending or in a fallback.
func (c *Catalog) Keeps(id block.VersionID) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.versions.keeps(id)
}

// fileOf returns the file of a published or pending version, or 0.
func (t *versionTable) fileOf(id block.VersionID) block.Ino { return t.files.rows[id] }

func (t *versionTable) keeps(id block.VersionID) bool {
	return t.files.rows[id] != 0 || t.fallbackFiles.rows[id] != 0
}

// add enters a published or pending version.
func (t *versionTable) add(id block.VersionID, file block.Ino) { t.files.set(id, file) }

// remove takes out versions that are no longer published or pending.
func (t *versionTable) remove(ids ...block.VersionID) {
	for _, id := range ids {
		t.files.delete(id)
	}
}

func (t *versionTable) fallbackOf(file block.Ino) (Fallback, bool) {
	f, ok := t.fallbacks.rows[file]
	return f, ok
}

// fallbackWith returns the fallback that keeps a version, or the zero Fallback.
func (t *versionTable) fallbackWith(id block.VersionID) Fallback {
	return t.fallbacks.rows[t.fallbackFiles.rows[id]]
}

func (t *versionTable) allFallbacks() (all []Fallback) {
	for _, file := range slices.Sorted(maps.Keys(t.fallbacks.rows)) {
		all = append(all, t.fallbacks.rows[file])
	}
	return all
}

func (t *versionTable) addFallback(f Fallback) {
	t.fallbacks.set(f.File, f)
	for _, id := range f.versionIDs() {
		t.fallbackFiles.set(id, f.File)
	}
}

// takeFallback removes and returns a file's fallback, or returns the zero Fallback.
func (t *versionTable) takeFallback(file block.Ino) Fallback {
	f, ok := t.fallbackOf(file)
	if ok {
		t.fallbacks.delete(file)
		for _, id := range f.versionIDs() {
			t.fallbackFiles.delete(id)
		}
	}
	return f
}

// dropFallback removes a file's fallback, if it has one, and drops its versions.
func (t *versionTable) dropFallback(file block.Ino, result *Result) {
	result.drop(t.takeFallback(file).versionIDs()...)
}

// supersede deals with the published version of old, whose place next is taking. If a
// power cut could lose next's bytes, next gets a fallback: the one that old had, or
// else old itself. All other versions of old are dropped. If next is another inode
// than old, it must have no fallback yet.
func (t *versionTable) supersede(old, next *Entry, seen *Observed, result *Result) {
	f, replaced := t.takeFallback(old.Ino), old.Version.ID
	if seen == nil || !next.needsFallback() {
		result.drop(f.versionIDs()...)
		result.drop(replaced)
		return
	}
	t.remove(replaced)
	switch {
	case old.OnDisk() && f.Entry == nil:
		f.Entry = old.withoutPending()
	case old.OnDisk() && seen.Syncing == replaced:
		if f.Next != nil {
			result.drop(f.Next.Version.ID)
		}
		f.Next = old.withoutPending()
	default:
		result.drop(replaced)
	}
	if f.Entry != nil {
		f.File, f.Holders = next.Ino, seen.Holders
		t.addFallback(f)
	}
}

// supersedeByRename is supersede for a file whose name another takes.
func (t *versionTable) supersedeByRename(old, moved *Entry, seen *Observed, result *Result) {
	if old.Pending != nil {
		result.drop(old.Pending.Version.ID)
	}
	// Without an Observed, supersede keeps nothing of the old file.
	switch own, hasOwn := t.fallbackOf(moved.Ino); {
	case hasOwn && own.Entry.Version.Size > 0:
		// The leader could not sync the moved file before the rename. The file keeps
		// its own fallback, since its own earlier bytes matter more.
		seen = nil
	case seen != nil && moved.Version.Size > 0 && len(seen.Holders) == 0:
		// The moved file is lost already. No power cut after the rename did that, so
		// the old file must not come back.
		seen = nil
	default:
		t.dropFallback(moved.Ino, result)
	}
	t.supersede(old, moved, seen, result)
}

// advanceFallback is called when a version has been synced. If that is the Next of a
// fallback, it takes the place of the older state there.
func (t *versionTable) advanceFallback(synced block.VersionID, result *Result) {
	if f := t.fallbackWith(synced); f.Next != nil && f.Next.Version.ID == synced {
		t.takeFallback(f.File)
		result.drop(f.Entry.Version.ID)
		f.Entry, f.Next = f.Next, nil
		t.addFallback(f)
	}
}

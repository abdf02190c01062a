package catalog

import (
	"iter"

	"github.com/google/btree"

	"github.com/blockfs/blockfs/internal/block"
)

const (
	// cachedEntries is how many of the latest entries are also kept unpacked, since an
	// operation's entries are read many times just after it.
	cachedEntries = 1024
	btreeDegree   = 32
)

// index stores the names and inodes, and keeps the ways of finding them in step.
//
// An inode is packed into the same string as its name, and both tables point at that
// string. So a file costs one allocation, a lookup or a listing needs no second search
// to reach the inode, and an inode knows the directory that it inherits from.
// The further names of a linked file are strings of their own, and need that second search.
type index struct {
	dirents  direntTable
	inodes   map[block.Ino]packedEntry
	further  furtherNames
	cache    [cachedEntries]*Entry // by ino, modulo its size
	expiries expiryQueue
	pins     int // how many inodes are Pinned
	undo     *undoLog
}

func newIndex(undo *undoLog) *index {
	return &index{dirents: newDirentTable(), inodes: map[block.Ino]packedEntry{}, further: newFurtherNames(), expiries: newExpiryQueue(), undo: undo}
}

// get returns the entry with a key, or nil.
func (x *index) get(key Key) *Entry {
	if key.IsSelf() {
		return x.byIno(key.Dir)
	}
	packed, ok := x.dirents.get(key)
	if !ok {
		return nil
	}
	if e := x.cached(packed.ino()); e != nil && !e.IsLinked() {
		return e
	}
	return x.entryOf(packed)
}

// entryOf unpacks one of the index's dirents, with its inode.
func (x *index) entryOf(packed packedEntry) *Entry {
	if e := packed.unpack(); e != nil {
		return e
	}
	return x.byIno(packed.ino()).WithName(packed.key())
}

// names returns all the names of an inode, starting with the one that it is packed with.
func (x *index) names(ino block.Ino) []Key {
	packed, ok := x.inodes[ino]
	if !ok {
		return nil
	}
	names := []Key{packed.key()}
	for _, dirent := range x.further.of(ino) {
		names = append(names, dirent.key())
	}
	return names
}

// byIno returns an inode with the name that it is packed with, or nil.
func (x *index) byIno(ino block.Ino) *Entry {
	if e := x.cached(ino); e != nil {
		return e
	}
	if packed, ok := x.inodes[ino]; ok {
		return packed.unpack()
	}
	return nil
}

// indexed counts the names that can be found by their inode's number.
func (x *index) indexed() int { return len(x.inodes) + x.further.len() }

func (x *index) cached(ino block.Ino) *Entry {
	if e := x.cache[ino%cachedEntries]; e != nil && e.Ino == ino {
		return e
	}
	return nil
}

// put adds an inode with its first name, or replaces what byIno gives with an entry that
// has the same Dirent. The caller must not change the entry afterwards.
func (x *index) put(e *Entry) {
	// Unpacking the old entry is slow, and most catalogs have no pin or time to live.
	if x.undo.recording || x.pins > 0 || x.expiries.len() > 0 {
		x.prepareToReplace(e)
	}
	x.insert(pack(e), e)
	x.cache[e.Ino%cachedEntries] = e
}

func (x *index) prepareToReplace(e *Entry) {
	old := x.byIno(e.Ino)
	if old != nil {
		x.forgetPinAndExpiry(old)
	}
	switch {
	case !x.undo.recording:
	case old == nil:
		x.undo.add(func() { x.remove(e) })
	default:
		x.undo.add(func() { x.put(old) })
	}
}

// insert enters a packed entry in every table. It reads the same entry unpacked, and
// does not keep that.
func (x *index) insert(packed packedEntry, e *Entry) {
	x.dirents.put(packed)
	x.inodes[e.Ino] = packed
	if e.Pinned {
		x.pins++
	}
	x.expiries.add(e)
}

// remove takes out an entry, which must be the one that byIno gives now.
func (x *index) remove(e *Entry) {
	if x.undo.recording {
		x.undo.add(func() { x.put(e) })
	}
	x.dirents.remove(x.inodes[e.Ino])
	delete(x.inodes, e.Ino)
	x.cache[e.Ino%cachedEntries] = nil
	x.forgetPinAndExpiry(e)
}

// addFurther adds a further name. It leaves the inode's count of those to the caller.
func (x *index) addFurther(dirent packedEntry) {
	if x.undo.recording {
		x.undo.add(func() { x.removeFurther(dirent) })
	}
	x.dirents.put(dirent)
	x.further.add(dirent)
}

// removeFurther is the reverse of addFurther.
func (x *index) removeFurther(dirent packedEntry) {
	if x.undo.recording {
		x.undo.add(func() { x.addFurther(dirent) })
	}
	x.dirents.remove(dirent)
	x.further.remove(dirent)
}

func (x *index) forgetPinAndExpiry(e *Entry) {
	if e.Pinned {
		x.pins--
	}
	x.expiries.remove(e)
}

// direntTable holds packed entries in order of directory, and then of name.
type direntTable struct{ sorted *btree.BTreeG[packedEntry] }

func newDirentTable() direntTable { return direntTable{btree.NewG(btreeDegree, byKey)} }

func (t direntTable) len() int                        { return t.sorted.Len() }
func (t direntTable) get(key Key) (packedEntry, bool) { return t.sorted.Get(searchKey(key)) }
func (t direntTable) put(packed packedEntry)          { t.sorted.ReplaceOrInsert(packed) }
func (t direntTable) remove(packed packedEntry)       { t.sorted.Delete(packed) }

// all yields every entry.
func (t direntTable) all() iter.Seq[packedEntry] {
	return func(yield func(packedEntry) bool) { t.sorted.Ascend(yield) }
}

// from yields the entries of one directory, starting at a name.
func (t direntTable) from(first Key) iter.Seq[packedEntry] {
	return func(yield func(packedEntry) bool) {
		t.sorted.AscendRange(searchKey(first), searchKey(Key{Dir: first.Dir + 1}), yield)
	}
}

// clone returns a copy-on-write copy, in constant time. It counts as a change to the
// original, so it needs the catalog's lock exclusively. Reading the copy needs no lock.
func (t direntTable) clone() direntTable { return direntTable{t.sorted.Clone()} }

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
type index struct {
	dirents  direntTable
	inodes   map[block.Ino]packedEntry
	cache    [cachedEntries]*Entry // by ino, modulo its size
	expiries expiryQueue
	pins     int // how many inodes are Pinned
	undo     *undoLog
}

func newIndex(undo *undoLog) *index {
	return &index{dirents: newDirentTable(), inodes: map[block.Ino]packedEntry{}, expiries: newExpiryQueue(), undo: undo}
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
	if e := x.cached(packed.ino()); e != nil {
		return e
	}
	return packed.unpack()
}

// byIno returns an inode with its name, or nil.
func (x *index) byIno(ino block.Ino) *Entry {
	if e := x.cached(ino); e != nil {
		return e
	}
	if packed, ok := x.inodes[ino]; ok {
		return packed.unpack()
	}
	return nil
}

func (x *index) cached(ino block.Ino) *Entry {
	if e := x.cache[ino%cachedEntries]; e != nil && e.Ino == ino {
		return e
	}
	return nil
}

// put adds an entry, or replaces the one with the same Dirent. The caller must not
// change the entry afterwards.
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

// remove takes out an entry, which must be the one that the index has now.
func (x *index) remove(e *Entry) {
	if x.undo.recording {
		x.undo.add(func() { x.put(e) })
	}
	x.dirents.remove(x.inodes[e.Ino])
	delete(x.inodes, e.Ino)
	x.cache[e.Ino%cachedEntries] = nil
	x.forgetPinAndExpiry(e)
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

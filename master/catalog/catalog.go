package catalog

import (
	"iter"
	"strings"
	"sync"

	"github.com/blockfs/blockfs/internal/block"
)

// Catalog is safe for concurrent use.
type Catalog struct {
	mu sync.RWMutex
	state
}

// state is the catalog's parts. They share one lock, so that a reader sees all of a
// transaction or none of it.
type state struct {
	tree     tree
	versions versionTable
	pairs    pairTable
	nodes    nodeTable
	history  history
	applied  appliedIDs
	undo     *undoLog
}

// New returns a catalog with nothing in it. The first Start makes the root.
func New() *Catalog { return &Catalog{state: newState()} }

func newState() state {
	undo := new(undoLog)
	return state{
		tree:     newTree(undo),
		versions: newVersionTable(undo),
		pairs:    newPairTable(undo),
		nodes:    newNodeTable(undo),
		applied:  newAppliedIDs(),
		undo:     undo,
	}
}

// Get returns the entry with a key, or nil.
func (c *Catalog) Get(key Key) *Entry {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.tree.get(key)
}

// List yields the entries of a directory whose names sort after a name.
// The loop runs under the catalog's lock, so it must not use the catalog.
func (c *Catalog) List(dir block.Ino, after string) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		c.mu.RLock()
		defer c.mu.RUnlock()
		for packed := range c.tree.dirents.from(Key{dir, after + "\x00"}) {
			if !yield(c.tree.entryOf(packed)) {
				return
			}
		}
	}
}

// Under yields every inode at any depth below a directory, as of when the loop begins. A linked
// one comes once, under one of its names. The loop holds no lock, and may change the catalog.
func (c *Catalog) Under(dir block.Ino) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		dirents, linked := c.cloneDirents(), map[block.Ino]bool{}
		for dirs := []block.Ino{dir}; len(dirs) > 0; {
			next := dirs[len(dirs)-1]
			dirs = dirs[:len(dirs)-1]
			for packed := range dirents.from(Key{next, "\x00"}) {
				e := c.entryOfClone(packed)
				if e == nil || linked[e.Ino] {
					continue
				}
				if e.IsLinked() {
					linked[e.Ino] = true
				}
				if !yield(e) {
					return
				}
				if e.IsDir() {
					dirs = append(dirs, e.Ino)
				}
			}
		}
	}
}

// All yields the entry of every name, in order of directory and then of name. As in Under, the
// loop holds no lock.
func (c *Catalog) All() iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		for packed := range c.cloneDirents().all() {
			if e := c.entryOfClone(packed); e != nil && !yield(e) {
				return
			}
		}
	}
}

// entryOfClone unpacks a dirent from cloneDirents. A clone has no index by inode number, so a
// further name gets its inode as that is now, or nil if it is gone.
func (c *Catalog) entryOfClone(packed packedEntry) *Entry {
	if e := packed.unpack(); e != nil {
		return e
	}
	if file := c.Get(Self(packed.ino())); file != nil {
		return file.WithName(packed.key())
	}
	return nil
}

func (c *Catalog) cloneDirents() direntTable {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tree.dirents.clone()
}

// Path returns the path from the root to an entry, with no slash at either end. It
// uses the names that the directories above the entry have now.
func (c *Catalog) Path(e *Entry) string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.tree.path(e)
}

// DirPath returns the path of a directory, with a slash at each end.
func (c *Catalog) DirPath(dir block.Ino) string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return strings.TrimSuffix("/"+c.tree.path(c.tree.byIno(dir)), "/") + "/"
}

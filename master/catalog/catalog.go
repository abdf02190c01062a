// Package catalog is the cluster's tree of names, with their attributes and
// versions: a deterministic state machine. It holds nothing that can be rebuilt
// from the nodes, and its only I/O is reading and writing snapshots.
//
// Invariants:
//   - The same operations in the same order make the same catalog. So an
//     operation carries its time and ids, and Apply never reads the clock.
//   - An operation takes effect wholly or not at all, and at most once.
//   - The entries form one tree, and an Entry that has been handed out never changes.
//   - The field names of Entry and of every operation are a stored format, and so
//     is the layout of a record.
//
// Catalog.mu is the only lock. It is held while List yields.
package catalog

import (
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/blockfs/blockfs/internal/block"
)

// Catalog is safe for concurrent use.
type Catalog struct {
	mu sync.RWMutex
	state
}

type state struct {
	index
	cluster  block.ClusterID
	versions map[block.VersionID]block.Ino // published and pending
	followed map[block.Ino]bool            // files that another has been paired with: see pair.go
	nodes    map[block.NodeID]string       // with their names
	runs     uint64                        // the latest run number: see Start
	done     doneOps
	absences map[block.NodeID]uint64 // see MarkAbsent

	fallbacks fallbacks

	changes     uint64 // operations that have succeeded
	starts      []runStart
	generation  int64  // see Mark
	recoveredAt uint64 // the last run number before this generation
}

// New returns a catalog with nothing in it, not even a root.
func New() *Catalog { return &Catalog{state: newState()} }

func newState() state {
	return state{
		index:    newIndex(),
		followed: map[block.Ino]bool{},
		versions: map[block.VersionID]block.Ino{},
		nodes:    map[block.NodeID]string{},
		done:     newDoneOps(),

		fallbacks: newFallbacks(),
	}
}

// Get returns the entry with a key, or nil.
func (c *Catalog) Get(key Key) *Entry {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.get(key)
}

// FileOf returns the file that has this version, published or pending, or nil.
func (c *Catalog) FileOf(id block.VersionID) *Entry {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.inode(c.versions[id])
}

// Has reports whether FileOf would find a file.
func (c *Catalog) Has(id block.VersionID) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	_, ok := c.versions[id]
	return ok
}

// List yields the entries of a directory whose names sort after a name.
// The loop must not use the catalog.
func (c *Catalog) List(dir block.Ino, after string) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		c.mu.RLock()
		defer c.mu.RUnlock()
		for r := range recordsFrom(c.names, Key{dir, after + "\x00"}) {
			if !yield(r.unpack()) {
				return
			}
		}
	}
}

// Path returns where an entry is below the root, as of now.
func (c *Catalog) Path(e *Entry) string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.path(e)
}

// DirPath is Path for a directory, with a slash at each end.
func (c *Catalog) DirPath(dir block.Ino) string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return strings.TrimSuffix("/"+c.path(c.inode(dir)), "/") + "/"
}

func (c *Catalog) path(e *Entry) string {
	var names []string
	for ; e != nil && e.Parent != 0; e = c.inode(e.Parent) {
		names = append(names, e.Name)
	}
	slices.Reverse(names)
	return strings.Join(names, "/")
}

func (s *state) find(key Key) (*Entry, error) {
	if e := s.get(key); e != nil {
		return e, nil
	}
	return nil, block.ErrNotFound
}

// edit returns a copy of an entry, to change and then put.
func (s *state) edit(ino block.Ino) (*Entry, error) {
	e, err := s.find(Self(ino))
	if err != nil {
		return nil, err
	}
	return new(*e), nil
}

func (s *state) update(ino block.Ino, now int64, change func(*Entry)) error {
	e, err := s.edit(ino)
	if err == nil {
		change(e)
		e.Ctime = now
		s.put(e)
	}
	return err
}

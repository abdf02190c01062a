package catalog

import (
	"iter"

	"github.com/blockfs/blockfs/internal/block"
)

// SetPin pins or unpins a block, or all that is under a directory.
type SetPin struct {
	Ino    block.Ino
	Pinned bool `msgpack:",omitempty"`
}

func (op *SetPin) touches() []Key { return []Key{Self(op.Ino)} }

func (op *SetPin) apply(s *state, now int64, _ *Result) error {
	return s.update(op.Ino, now, func(e *Entry) { e.Pinned = op.Pinned })
}

// Pinned reports whether an entry, or a directory above it, is pinned.
func (c *Catalog) Pinned(ino block.Ino) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.pins > 0 && c.nearest(ino, IsPinned) != nil
}

// HasPins reports whether anything is pinned.
func (c *Catalog) HasPins() bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.pins > 0
}

// Under yields all that is below a directory as the loop begins, which is what a
// pin on that directory covers. The loop holds no lock, and may change the catalog.
func (c *Catalog) Under(dir block.Ino) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		c.mu.Lock()
		names := c.names.Clone()
		c.mu.Unlock()
		for dirs := []block.Ino{dir}; len(dirs) > 0; {
			next := dirs[len(dirs)-1]
			dirs = dirs[:len(dirs)-1]
			for r := range recordsFrom(names, Key{next, "\x00"}) {
				e := r.unpack()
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

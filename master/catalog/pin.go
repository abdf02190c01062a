package catalog

import (
	"slices"

	"github.com/blockfs/blockfs/internal/block"
)

// SetPin pins or unpins a block, or all that is under a directory.
type SetPin struct {
	Ino    block.Ino
	Pinned bool `msgpack:",omitempty"`
}

func (op *SetPin) touches() []Key { return []Key{Self(op.Ino)} }

func (op *SetPin) apply(s *state, now int64, _ *Result) error {
	return s.tree.updateInode(op.Ino, now, func(in *Inode) { in.Pinned = op.Pinned })
}

// Pinned reports whether an inode, or a directory above any of its names, is pinned.
func (c *Catalog) Pinned(ino block.Ino) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.tree.pins > 0 && (c.tree.nearest(ino, IsPinned) != nil ||
		slices.ContainsFunc(c.tree.further.of(ino), func(dirent packedEntry) bool { return c.tree.nearest(dirent.key().Dir, IsPinned) != nil }))
}

// HasPins reports whether anything is pinned.
func (c *Catalog) HasPins() bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.tree.pins > 0
}

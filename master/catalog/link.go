package catalog

import "github.com/blockfs/blockfs/internal/block"

// MaxLinks is the most names that a file can have. The leader revokes them all
// in one step before each change to the file.
const MaxLinks = 1024

// Link gives an inode a further name, as link(2) does. The inode inherits nothing
// from that name or its directory.
type Link struct {
	Ino      block.Ino
	At       Key
	Observed *Observed `msgpack:",omitempty"`
}

func (op *Link) touches() []Key { return []Key{op.At, Self(op.At.Dir)} }

func (op *Link) apply(s *state, now int64, _ *Result) error {
	if err := s.tree.checkKey(op.At); err != nil {
		return err
	}
	file := s.tree.byIno(op.Ino)
	switch {
	case file == nil:
		return block.ErrNotFound
	case s.tree.get(op.At) != nil:
		return block.ErrExists
	case file.IsDir():
		return block.ErrIsDir
	case file.Links() >= MaxLinks:
		return block.ErrTooManyLinks
	}
	file = new(*file)
	s.tree.keepAtomicity(file)
	e := file.WithName(op.At)
	e.FurtherNames++
	e.Ctime = now
	s.pairs.pairByName(s.tree, e, e.Key(), op.Observed)
	s.tree.link(e, now)
	return nil
}

// Names returns all the names of an inode, or none if it is gone.
func (c *Catalog) Names(ino block.Ino) []Key {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.tree.names(ino)
}

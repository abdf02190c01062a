package catalog

import "github.com/blockfs/blockfs/internal/block"

// Rename gives an inode another name, as renameat2(2) does. It replaces what is at
// To or, with Exchange, swaps with it. If both names lead to one inode, it does nothing.
type Rename struct {
	From, To  Key
	NoReplace bool      `msgpack:",omitempty"`
	Exchange  bool      `msgpack:",omitempty"`
	Observed  *Observed `msgpack:",omitempty"`
	// NotDir makes it fail with block.ErrBusy if From is a directory. The leader sets it.
	NotDir bool        `msgpack:",omitempty"`
	Linked LinkedFiles `msgpack:",omitempty"`
}

func (op *Rename) touches() []Key {
	if op.From.Dir == op.To.Dir {
		return []Key{op.To, op.From, Self(op.To.Dir)}
	}
	return []Key{op.To, op.From, Self(op.To.Dir), Self(op.From.Dir)}
}

func (op *Rename) apply(s *state, now int64, result *Result) error {
	moved, err := s.tree.lookup(op.From)
	if err != nil {
		return err
	}
	if err := s.tree.checkKey(op.To); err != nil {
		return err
	}
	other := s.tree.get(op.To)
	if err := op.check(s.tree, moved, other); err != nil || other != nil && other.Ino == moved.Ino {
		return err
	}
	if err := op.Linked.check(moved, other); err != nil {
		return err
	}
	op.unlink(s, moved, now)
	switch {
	case other == nil:
	case op.Exchange:
		op.unlink(s, other, now)
		op.link(s, other, op.From, now)
	case other.IsLinked() || moved.IsLinked():
		// The replaced file cannot be the moved one's fallback. Either it is still in use, or
		// a Revert would give its bytes to names that never led to them.
		s.removeName(other, now, result)
	default:
		s.tree.unlink(other, now)
		s.pairs.release(other.Ino)
		s.versions.supersedeByRename(other, moved, op.Observed, result)
	}
	op.link(s, moved, op.To, now)
	return nil
}

func (op *Rename) check(t tree, moved, other *Entry) error {
	switch {
	case op.NotDir && moved.IsDir():
		return block.ErrBusy
	case other != nil && op.NoReplace:
		return block.ErrExists
	case other == nil && op.Exchange:
		return block.ErrNotFound
	case t.isWithin(op.To.Dir, moved), op.Exchange && t.isWithin(op.From.Dir, other):
		return block.ErrInvalid.Errorf("a directory cannot move into itself")
	case other == nil, op.From == op.To, op.Exchange:
		return nil
	}
	return other.checkRemovable(moved.IsDir())
}

// unlink takes away the name of an inode that is about to get another.
func (op *Rename) unlink(s *state, e *Entry, now int64) {
	s.tree.unlink(e, now)
	if op.Observed == nil { // in format 1, a file that moved was free to be paired again
		s.pairs.release(e.Ino)
	}
}

// link gives an inode its new name, and what follows from that: a partner if the name is
// that of a map output and, unless the inode is linked, the time to live and atomicity there.
func (op *Rename) link(s *state, old *Entry, at Key, now int64) {
	e := old.WithName(at)
	e.Ctime = now
	if !e.IsLinked() {
		if e.Parent != old.Parent {
			s.tree.inheritTTL(e)
		}
		if e.KeptAtomicity {
			e.Atomicity, e.KeptAtomicity = AtomicityUnset, false
		}
	}
	s.pairs.pairByName(s.tree, e, e.Key(), op.Observed)
	s.tree.link(e, now)
}

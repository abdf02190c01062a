package catalog

import (
	"github.com/blockfs/blockfs/internal/block"
)

// Rename moves a name, replacing what is at To, or swapping with it.
type Rename struct {
	From, To  Key
	NoReplace bool      `msgpack:",omitempty"`
	Exchange  bool      `msgpack:",omitempty"`
	Observed  *Observed `msgpack:",omitempty"`
}

func (op *Rename) touches() []Key {
	if op.From.Dir == op.To.Dir {
		return []Key{op.To, op.From, Self(op.To.Dir)}
	}
	return []Key{op.To, op.From, Self(op.To.Dir), Self(op.From.Dir)}
}

func (op *Rename) apply(s *state, now int64, result *Result) error {
	moved, err := s.child(op.From)
	if err != nil {
		return err
	}
	if _, err := s.dirFor(op.To); err != nil {
		return err
	}
	other := s.get(op.To)
	if err := op.check(s, moved, other); err != nil || op.From == op.To {
		return err
	}
	s.unlink(moved, now)
	if op.Observed == nil { // in format 1, a file that moved could be followed again
		delete(s.followed, moved.Ino)
	}
	if other != nil {
		s.unlink(other, now)
		if op.Observed == nil || !op.Exchange {
			delete(s.followed, other.Ino)
		}
		if op.Exchange {
			s.link(new(*other), op.From, now, op.Observed)
		} else {
			s.supersedeByRename(other, moved, op.Observed, result)
		}
	}
	s.link(new(*moved), op.To, now, op.Observed)
	return nil
}

func (op *Rename) check(s *state, moved, other *Entry) error {
	switch {
	case other != nil && op.NoReplace:
		return block.ErrExists
	case other == nil && op.Exchange:
		return block.ErrNotFound
	case s.within(op.To.Dir, moved), op.Exchange && s.within(op.From.Dir, other):
		return block.ErrInvalid.Errorf("a directory cannot move into itself")
	case other == nil, op.From == op.To, op.Exchange:
		return nil
	}
	return checkRemovable(other, moved.IsDir())
}

// within reports whether dir is top or lies below it.
func (s *state) within(dir block.Ino, top *Entry) bool {
	for ; dir != 0 && top.IsDir(); dir = s.inode(dir).Parent {
		if dir == top.Ino {
			return true
		}
	}
	return false
}

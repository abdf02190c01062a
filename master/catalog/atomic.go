package catalog

import "github.com/blockfs/blockfs/internal/block"

// Atomicity is an inode's own setting of whether files are written all or nothing. Unlike a
// level it is not copied into new files, so a directory's also covers those that it already has.
type Atomicity uint8

// The values of Atomicity are stored.
const (
	AtomicityUnset Atomicity = iota
	Atomic
	NotAtomic
)

// AtomicityOf returns Atomic or NotAtomic.
func AtomicityOf(isAtomic bool) Atomicity {
	if isAtomic {
		return Atomic
	}
	return NotAtomic
}

// HasAtomicity is a test for Nearest.
func HasAtomicity(e *Entry) bool { return e.Atomicity != AtomicityUnset }

// IsAtomic reports whether a write of the file at a key is a put, which is all or nothing. The
// file's own setting decides, then that of the nearest directory, and then whether the name is a BlockId.
func IsAtomic(at Key, own Atomicity, get func(Key) (*Entry, error)) (bool, error) {
	if own != AtomicityUnset {
		return own == Atomic, nil
	}
	dir, err := Nearest(at.Dir, HasAtomicity, get)
	if dir == nil {
		return block.IsID(at.Name), block.IgnoreNotFound(err) // a directory that is gone passes nothing on
	}
	return dir.Atomicity == Atomic, nil
}

func (a Atomicity) check() error {
	if a > NotAtomic {
		return block.ErrInvalid.Errorf("%d is not a setting of atomic", a)
	}
	return nil
}

// SetAtomicity changes an inode's own setting. A draft that is already open keeps its kind.
type SetAtomicity struct {
	Ino       block.Ino
	Atomicity Atomicity `msgpack:",omitempty"`
}

func (op *SetAtomicity) touches() []Key { return []Key{Self(op.Ino)} }

func (op *SetAtomicity) apply(s *state, now int64, _ *Result) error {
	return s.tree.updateInode(op.Ino, now, func(in *Inode) { in.Atomicity = op.Atomicity })
}

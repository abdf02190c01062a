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
func HasAtomicity(e *Entry) bool { return e.Atomicity != AtomicityUnset && !e.KeptAtomicity }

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

// keepAtomicity is for a file that is about to get a further name, which could disagree with the
// first on how it is written. The entry is the caller's own copy.
func (t tree) keepAtomicity(e *Entry) {
	if e.IsFile() && e.Atomicity == AtomicityUnset {
		isAtomic, _ := IsAtomic(e.Key(), AtomicityUnset, t.find) // find fails only with the error that IsAtomic ignores
		e.Atomicity, e.KeptAtomicity = AtomicityOf(isAtomic), true
	}
}

func (a Atomicity) check() error {
	if a > NotAtomic {
		return block.ErrInvalid.Errorf("%d is not a setting of atomic", a)
	}
	return nil
}

// SetAtomicity changes an inode's own setting. A draft that is already open keeps its kind, and
// so does a linked file whose setting is taken away.
type SetAtomicity struct {
	Ino       block.Ino
	Atomicity Atomicity `msgpack:",omitempty"`
}

func (op *SetAtomicity) touches() []Key { return []Key{Self(op.Ino)} }

func (op *SetAtomicity) apply(s *state, now int64, _ *Result) error {
	return s.tree.updateInode(op.Ino, now, func(in *Inode) {
		in.KeptAtomicity = op.Atomicity == AtomicityUnset && in.IsLinked() && in.IsFile()
		if !in.KeptAtomicity {
			in.Atomicity = op.Atomicity
		}
	})
}

package catalog

import (
	"syscall"

	"github.com/blockfs/blockfs/internal/block"
)

// Create makes an inode, and gives it a name. The node that asks chooses its number.
type Create struct {
	At       Key
	Ino      block.Ino
	Mode     uint32
	UID, GID uint32 `msgpack:",omitempty"`
	Target   string `msgpack:",omitempty"` // of a symlink
	// Empty says that the file is complete as it is, and that no draft will follow.
	Empty    bool `msgpack:",omitempty"`
	FirstPut bool `msgpack:",omitempty"`
	// Attributes, if set, take the place of those that the inode would inherit.
	Attributes *Attributes `msgpack:",omitempty"`
}

// Attributes are those fields of an Inode that a Create can give, beyond its own.
type Attributes struct {
	GID                      uint32            `msgpack:",omitempty"`
	Atime                    int64             `msgpack:",omitempty"`
	Xattrs                   map[string][]byte `msgpack:",omitempty"`
	Level                    block.Level       `msgpack:",omitempty"`
	TTL                      *block.TTL        `msgpack:",omitempty"`
	OwnLevel, OwnTTL, Pinned bool              `msgpack:",omitempty"`
}

// Recreate returns the operation that makes the file of a first put again, with the
// same number and attributes. The master removes such a file when its node counts as
// dead, but the node may only have paused.
func Recreate(e *Entry) *Create {
	return &Create{
		At: e.Key(), Ino: e.Ino, Mode: e.Mode, UID: e.UID, GID: e.GID, FirstPut: true,
		Attributes: &Attributes{
			GID: e.GID, Atime: e.Atime, Xattrs: e.Xattrs, Level: e.Level, TTL: e.TTL,
			OwnLevel: e.OwnLevel, OwnTTL: e.OwnTTL, Pinned: e.Pinned,
		},
	}
}

// Entry returns the new entry, as it is before it inherits from its directory.
func (op *Create) Entry(now int64) *Entry {
	e := &Entry{
		Dirent{Parent: op.At.Dir, Name: op.At.Name, Ino: op.Ino},
		Inode{Mode: op.Mode, UID: op.UID, GID: op.GID, Atime: now, Mtime: now, Ctime: now, Target: op.Target, FirstPut: op.FirstPut},
	}
	if e.IsFile() {
		e.Level, e.Written = block.DefaultLevel, now
	}
	if op.Empty || !e.IsFile() { // no version will give it a BytesID, and no version has an ino as its id
		e.BytesID = block.VersionID(op.Ino)
	}
	return e
}

// MakesDir reports whether the new inode is a directory.
func (op *Create) MakesDir() bool { return op.Mode&syscall.S_IFMT == syscall.S_IFDIR }

func (op *Create) touches() []Key { return []Key{op.At, Self(op.At.Dir)} }

func (op *Create) apply(s *state, now int64, _ *Result) error {
	dir, err := s.tree.dirFor(op.At)
	if err != nil {
		return err
	}
	if s.tree.get(op.At) != nil || s.tree.byIno(op.Ino) != nil {
		return block.ErrExists
	}
	e := op.Entry(now)
	if dir.Mode&syscall.S_ISGID != 0 {
		e.GID = dir.GID
		if e.IsDir() {
			e.Mode |= syscall.S_ISGID
		}
	}
	if e.IsFile() {
		if e.Level, err = InheritedLevel(dir.Ino, s.tree.find); err != nil {
			return err
		}
	}
	if given := op.Attributes; given != nil {
		e.GID, e.Atime, e.Xattrs, e.Pinned = given.GID, given.Atime, given.Xattrs, given.Pinned
		e.Level, e.OwnLevel, e.TTL, e.OwnTTL = given.Level, given.OwnLevel, given.TTL, given.OwnTTL
	}
	s.tree.inheritTTL(e)
	s.tree.link(e, now)
	return nil
}

package catalog

import (
	"cmp"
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
	Rdev     uint32 `msgpack:",omitempty"` // of a device node
	// Empty says that the file is complete as it is, and that no draft will follow.
	Empty    bool `msgpack:",omitempty"`
	FirstPut bool `msgpack:",omitempty"`
	// OpenOn is set for an Empty file that is made by an open to append: see Inode.OpenOn.
	OpenOn block.NodeID `msgpack:",omitempty"`
	// Deferred says that the node made the file a moment ago, under a reservation.
	Deferred bool `msgpack:",omitempty"`
	// Attributes, if set, take the place of those that the inode would inherit.
	Attributes *Attributes `msgpack:",omitempty"`
}

// Attributes are those fields of an Inode that a Create can give, beyond its own.
type Attributes struct {
	GID                      uint32            `msgpack:",omitempty"`
	Atime, Mtime             int64             `msgpack:",omitempty"`
	Xattrs                   map[string][]byte `msgpack:",omitempty"`
	Level                    block.Level       `msgpack:",omitempty"`
	TTL                      *block.TTL        `msgpack:",omitempty"`
	Atomicity                Atomicity         `msgpack:",omitempty"`
	OwnLevel, OwnTTL, Pinned bool              `msgpack:",omitempty"`
}

// Recreate returns the operation that makes the file of a first put again, with the
// same number and attributes. The master removes such a file when its node counts as
// dead, but the node may only have paused.
func Recreate(e *Entry) *Create {
	op := createOf(e)
	op.FirstPut = true
	return op
}

// DeferredCreate returns the operation that adds a file which a node has already made for itself.
func DeferredCreate(e *Entry) *Create {
	op := createOf(e)
	op.FirstPut, op.Deferred, op.Attributes.Mtime = e.FirstPut, true, e.Mtime
	return op
}

func createOf(e *Entry) *Create {
	atomicity := AtomicityUnset
	if HasAtomicity(e) {
		atomicity = e.Atomicity
	}
	return &Create{
		At: e.Key(), Ino: e.Ino, Mode: e.Mode, UID: e.UID, GID: e.GID,
		Attributes: &Attributes{
			GID: e.GID, Atime: e.Atime, Xattrs: e.Xattrs, Level: e.Level, TTL: e.TTL, Atomicity: atomicity,
			OwnLevel: e.OwnLevel, OwnTTL: e.OwnTTL, Pinned: e.Pinned,
		},
	}
}

// DeferredID returns the id of any transaction that has a deferred create. It is the file's own
// number, so that the file is made at most once, even by a later run of its node.
func (op *Create) DeferredID() uint64 { return uint64(op.Ino) }

// Entry returns the new entry, as it is before it inherits from its directory.
func (op *Create) Entry(now int64) *Entry {
	e := &Entry{
		Dirent{Parent: op.At.Dir, Name: op.At.Name, Ino: op.Ino},
		Inode{Mode: op.Mode, UID: op.UID, GID: op.GID, Atime: now, Mtime: now, Ctime: now, Target: op.Target, Rdev: op.Rdev, FirstPut: op.FirstPut},
	}
	if e.IsFile() {
		e.Level, e.Written, e.OpenOn = block.DefaultLevel, now, op.OpenOn
	}
	if op.Empty || !e.IsFile() { // no version will give it a BytesID, and no version has an ino as its id
		e.BytesID = block.VersionID(op.Ino)
	}
	return e
}

// MakesDir reports whether the new inode is a directory.
func (op *Create) MakesDir() bool { return op.Mode&syscall.S_IFMT == syscall.S_IFDIR }

// Inherit returns the new entry, with all that it takes from the directories above it. It calls
// get for each of those, so that a node can use it on its cache.
func (op *Create) Inherit(now int64, get func(Key) (*Entry, error)) (*Entry, error) {
	dir, err := get(Self(op.At.Dir))
	if err != nil {
		return nil, err
	}
	e := op.Entry(now)
	if dir.Mode&syscall.S_ISGID != 0 {
		e.GID = dir.GID
		if e.IsDir() {
			e.Mode |= syscall.S_ISGID
		}
	}
	if given := op.Attributes; given != nil {
		e.GID, e.Atime, e.Mtime, e.Xattrs, e.Pinned = given.GID, given.Atime, cmp.Or(given.Mtime, now), given.Xattrs, given.Pinned
		e.Level, e.OwnLevel, e.TTL, e.OwnTTL, e.Atomicity = given.Level, given.OwnLevel, given.TTL, given.OwnTTL, given.Atomicity
	} else if e.IsFile() {
		if e.Level, err = InheritedLevel(dir.Ino, get); err != nil {
			return nil, err
		}
	}
	return e, inheritTTL(e, get)
}

func (op *Create) touches() []Key { return []Key{op.At, Self(op.At.Dir)} }

func (op *Create) apply(s *state, now int64, _ *Result) error {
	if err := s.tree.checkKey(op.At); err != nil {
		return err
	}
	if s.tree.get(op.At) != nil || s.tree.byIno(op.Ino) != nil {
		return block.ErrExists
	}
	e, err := op.Inherit(now, s.tree.find)
	if err == nil {
		s.tree.link(e, now)
	}
	return err
}

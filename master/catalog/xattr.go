package catalog

import (
	"maps"

	"github.com/blockfs/blockfs/internal/block"
)

const (
	// MaxXattrs bounds the names and values of one inode's extended attributes together.
	MaxXattrs = 128 << 10
	// maxXattrNames bounds the names alone. The kernel lists at most 64 KiB of
	// them, and blockfs adds its own.
	maxXattrNames = 63 << 10
)

// SetXattr sets or removes one of the user's own extended attributes. Those under
// user.blockfs have operations of their own.
type SetXattr struct {
	Ino       block.Ino
	Name      string
	Value     []byte `msgpack:",omitempty"`
	Remove    bool   `msgpack:",omitempty"`
	MustExist bool   `msgpack:",omitempty"` // XATTR_REPLACE
	MustBeNew bool   `msgpack:",omitempty"` // XATTR_CREATE
}

// Check refuses the operation if it conflicts with whether the attribute exists.
func (op *SetXattr) Check(exists bool) error {
	switch {
	case exists && op.MustBeNew:
		return block.ErrExists
	case !exists && (op.MustExist || op.Remove):
		return block.ErrNoAttribute
	}
	return nil
}

func (op *SetXattr) touches() []Key { return []Key{Self(op.Ino)} }

func (op *SetXattr) apply(s *state, now int64, _ *Result) error {
	e, err := s.tree.copyOf(op.Ino)
	if err != nil {
		return err
	}
	if err = op.ApplyTo(&e.Inode, now); err == nil {
		s.tree.put(e)
	}
	return err
}

// ApplyTo makes the change to the caller's own copy of an inode, or fails and leaves that as it
// is. A node uses it for a file that has no name yet.
func (op *SetXattr) ApplyTo(in *Inode, now int64) error {
	_, exists := in.Xattrs[op.Name]
	if err := op.Check(exists); err != nil {
		return err
	}
	xattrs := map[string][]byte{} // the old map belongs to an entry that has been handed out
	maps.Copy(xattrs, in.Xattrs)
	xattrs[op.Name] = op.Value
	if op.Remove {
		delete(xattrs, op.Name)
	}
	if err := validateXattrs(xattrs); err != nil {
		return err
	}
	in.Xattrs, in.Ctime = xattrs, now
	return nil
}

func xattrSize(xattrs map[string][]byte) int {
	size := 0
	for name, value := range xattrs {
		size += len(name) + 1 + len(value)
	}
	return size
}

func validateXattrName(name string) error {
	if len(name) > MaxName {
		return block.ErrNameTooLong.Errorf("an attribute's name can take at most %d bytes", MaxName)
	}
	return nil
}

func validateXattrs(xattrs map[string][]byte) error {
	names := 0
	for name := range xattrs {
		names += len(name) + 1
	}
	if names > maxXattrNames || xattrSize(xattrs) > MaxXattrs {
		return block.ErrNoSpace.Errorf("a file's attributes can take at most %d bytes, and their names %d", MaxXattrs, maxXattrNames)
	}
	return nil
}

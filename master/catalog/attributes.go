package catalog

import (
	"syscall"

	"github.com/blockfs/blockfs/internal/block"
)

// SetAttr changes those of an inode's attributes that are not nil.
type SetAttr struct {
	Ino          block.Ino
	Permissions  *uint32 `msgpack:",omitempty"`
	UID, GID     *uint32 `msgpack:",omitempty"`
	Atime, Mtime *int64  `msgpack:",omitempty"`
	// DropPrivileges clears setuid and setgid, as a write or chown does.
	DropPrivileges bool `msgpack:",omitempty"`
}

func (op *SetAttr) touches() []Key { return []Key{Self(op.Ino)} }

func (op *SetAttr) apply(s *state, now int64, _ *Result) error {
	return s.tree.updateInode(op.Ino, now, func(in *Inode) { op.ApplyTo(in, now) })
}

// ApplyTo makes the change to the caller's own copy of an inode. A node uses it for a
// file that is open but has been removed from the catalog.
func (op *SetAttr) ApplyTo(in *Inode, now int64) {
	if op.DropPrivileges {
		in.Mode &^= in.Privileges()
	}
	if op.Permissions != nil {
		in.Mode = in.Mode&syscall.S_IFMT | *op.Permissions&^syscall.S_IFMT
	}
	setIfGiven(&in.UID, op.UID)
	setIfGiven(&in.GID, op.GID)
	setIfGiven(&in.Atime, op.Atime)
	setIfGiven(&in.Mtime, op.Mtime)
	if in.Pending != nil && op.Mtime != nil { // or publishing would put the earlier time back
		in.Pending = new(*in.Pending)
		in.Pending.Mtime = *op.Mtime
	}
	in.Ctime = now
}

func setIfGiven[T uint32 | int64](field, value *T) {
	if value != nil {
		*field = *value
	}
}

// SetLevel records an inode's level. It moves no bytes: for a stored block, the
// node first publishes a version at that level.
type SetLevel struct {
	Ino   block.Ino
	Level block.Level
	// Own says that the level is set on this inode, and not inherited.
	Own bool `msgpack:",omitempty"`
	// UnlessOwn leaves the level alone if the inode has one of its own.
	UnlessOwn bool `msgpack:",omitempty"`
}

func (op *SetLevel) touches() []Key { return []Key{Self(op.Ino)} }

func (op *SetLevel) apply(s *state, now int64, _ *Result) error {
	return s.tree.updateInode(op.Ino, now, func(in *Inode) {
		if !op.UnlessOwn || !in.OwnLevel {
			in.Level, in.OwnLevel = op.Level, op.Own
		}
	})
}

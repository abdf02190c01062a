package catalog

import (
	"syscall"

	"github.com/blockfs/blockfs/internal/block"
)

// Create adds a file, directory or symlink.
type Create struct {
	At       Key
	Ino      block.Ino
	Mode     uint32
	UID, GID uint32 `msgpack:",omitempty"`
	Target   string `msgpack:",omitempty"`
	Empty    bool   `msgpack:",omitempty"` // the file is whole as it is, with no draft
	Unborn   bool   `msgpack:",omitempty"`
	// Like, if set, gives the file the attributes of one that was removed with its
	// first put still open, because that put's node counted as dead.
	Like *Entry `msgpack:",omitempty"`
}

func (op *Create) touches() []Key { return []Key{op.At, Self(op.At.Dir)} }

// Entry returns the new entry, as it is before it inherits from its directory.
func (op *Create) Entry(now int64) *Entry {
	e := &Entry{
		Ino: op.Ino, Parent: op.At.Dir, Name: op.At.Name, Mode: op.Mode, UID: op.UID, GID: op.GID,
		Atime: now, Mtime: now, Ctime: now, Target: op.Target, Unborn: op.Unborn,
	}
	if e.IsFile() {
		e.Level, e.Written = block.DefaultLevel, now
	}
	if op.Empty || !e.IsFile() {
		e.Origin = block.VersionID(op.Ino)
	}
	return e
}

func (op *Create) apply(s *state, now int64, _ *Result) error {
	dir, err := s.dirFor(op.At)
	if err != nil {
		return err
	}
	if s.get(op.At) != nil || s.inode(op.Ino) != nil {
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
		if e.Level, err = InheritedLevel(dir.Ino, s.find); err != nil {
			return err
		}
	}
	if like := op.Like; like != nil {
		e.GID, e.Atime, e.Xattrs, e.Pinned = like.GID, like.Atime, like.Xattrs, like.Pinned
		e.Level, e.OwnLevel, e.TTL, e.OwnTTL = like.Level, like.OwnLevel, like.TTL, like.OwnTTL
	}
	s.inheritTTL(e)
	s.link(e, op.At, now, nil)
	return nil
}

// Remove deletes a name: an empty directory if Dir is set, else anything else.
type Remove struct {
	At  Key
	Dir bool `msgpack:",omitempty"`
	// Only, if set, makes it fail unless the name is that file, at that version, with none pending.
	Only      *FileVersion `msgpack:",omitempty"`
	IfExpired bool         `msgpack:",omitempty"`
}

// FileVersion names a file at one of its versions.
type FileVersion struct {
	File    block.Ino
	Version block.VersionID
}

func (op *Remove) touches() []Key { return []Key{op.At, Self(op.At.Dir)} }

func (op *Remove) apply(s *state, now int64, result *Result) error {
	e, err := s.child(op.At)
	if err != nil {
		return err
	}
	if op.Only != nil && (*op.Only != FileVersion{e.Ino, e.Version.ID} || e.Pending != nil) || op.IfExpired && !e.Expired(now) {
		return block.ErrNotFound
	}
	if err := checkRemovable(e, op.Dir); err != nil {
		return err
	}
	s.destroy(e, now, result)
	return nil
}

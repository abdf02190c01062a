package catalog

import (
	"strings"

	"github.com/blockfs/blockfs/internal/block"
)

// Remove deletes a name, and its inode with it.
type Remove struct {
	At Key
	// Dir asks for an empty directory, as rmdir(2) does. Without it, a directory is refused.
	Dir bool `msgpack:",omitempty"`
	// Only, if set, makes it fail unless the name leads to that file, at that version,
	// with none pending.
	Only *FileVersion `msgpack:",omitempty"`
	// IfExpired makes it fail unless the file has outlived its time to live.
	IfExpired bool `msgpack:",omitempty"`
}

// FileVersion names a file at one of its versions.
type FileVersion struct {
	File    block.Ino
	Version block.VersionID
}

func (op *Remove) touches() []Key { return []Key{op.At, Self(op.At.Dir)} }

func (op *Remove) apply(s *state, now int64, result *Result) error {
	e, err := s.tree.lookup(op.At)
	switch {
	case err != nil:
		return err
	case op.Only != nil && (*op.Only != FileVersion{e.Ino, e.Version.ID} || e.Pending != nil):
		return block.ErrNotFound
	case op.IfExpired && !e.Expired(now):
		return block.ErrNotFound
	}
	if err := e.checkRemovable(op.Dir); err != nil {
		return err
	}
	s.tree.unlink(e, now)
	s.freeInode(e, result)
	return nil
}

func (in *Inode) checkRemovable(wantDir bool) error {
	switch {
	case in.IsDir() && !wantDir:
		return block.ErrIsDir
	case !in.IsDir() && wantDir:
		return block.ErrNotDir
	case in.Children > 0:
		return block.ErrNotEmpty
	}
	return nil
}

// freeInode drops all that the catalog holds for an inode that has lost its name.
func (s *state) freeInode(e *Entry, result *Result) {
	s.pairs.release(e.Ino)
	result.drop(e.versionIDs()...)
	s.versions.dropFallback(e.Ino, result)
}

// RemoveGroup deletes all the blocks of a group, such as an RDD, in one directory.
type RemoveGroup struct {
	Dir   block.Ino
	Group block.Group
	// Owner, if set, is the user who must own all of them, as a sticky directory requires.
	Owner *uint32 `msgpack:",omitempty"`
}

func (op *RemoveGroup) touches() []Key { return []Key{Self(op.Dir), Everything(op.Dir)} }

func (op *RemoveGroup) apply(s *state, now int64, result *Result) error {
	members := op.members(s.tree.dirents)
	for _, e := range members {
		if op.Owner != nil && e.UID != *op.Owner {
			return block.ErrPermission.Errorf("%q belongs to another user", e.Name)
		}
	}
	for _, e := range members {
		s.tree.unlink(e, now)
		s.freeInode(e, result)
	}
	return nil
}

func (op *RemoveGroup) members(dirents direntTable) (members []*Entry) {
	prefix := string(op.Group.Family)
	for packed := range dirents.from(Key{op.Dir, prefix}) {
		name := packed.key().Name
		if !strings.HasPrefix(name, prefix) {
			break
		}
		if op.Group.Has(name) {
			if e := packed.unpack(); e.IsFile() {
				members = append(members, e)
			}
		}
	}
	return members
}

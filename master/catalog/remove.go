package catalog

import (
	"cmp"
	"strings"

	"github.com/blockfs/blockfs/internal/block"
)

// Remove deletes a name, and its inode too if that has no other.
type Remove struct {
	At Key
	// Dir asks for an empty directory, as rmdir(2) does. Without it, a directory is refused.
	Dir bool `msgpack:",omitempty"`
	// Only, if set, makes it fail unless the name leads to that file, at that version,
	// with none pending.
	Only *FileVersion `msgpack:",omitempty"`
	// IfExpired makes it fail unless the file has outlived its time to live.
	IfExpired bool        `msgpack:",omitempty"`
	Linked    LinkedFiles `msgpack:",omitempty"`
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
	if err := cmp.Or(e.checkRemovable(op.Dir), op.Linked.check(e)); err != nil {
		return err
	}
	s.removeName(e, now, result)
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

// removeName takes a name away. If it was its inode's last, that drops all that the catalog
// holds for the inode.
func (s *state) removeName(e *Entry, now int64, result *Result) {
	s.tree.unlink(e, now)
	if e.IsLinked() {
		return
	}
	s.pairs.release(e.Ino)
	result.drop(e.versionIDs()...)
	s.versions.dropFallback(e.Ino, result)
}

// RemoveGroup deletes all the blocks of a group, such as an RDD, in one directory.
type RemoveGroup struct {
	Dir   block.Ino
	Group block.Group
	// Owner, if set, is the user who must own all of them, as a sticky directory requires.
	Owner  *uint32     `msgpack:",omitempty"`
	Linked LinkedFiles `msgpack:",omitempty"`
}

func (op *RemoveGroup) touches() []Key { return []Key{Self(op.Dir), Everything(op.Dir)} }

func (op *RemoveGroup) apply(s *state, now int64, result *Result) error {
	members := op.members(s.tree)
	for _, e := range members {
		if op.Owner != nil && e.UID != *op.Owner {
			return block.ErrPermission.Errorf("%q belongs to another user", e.Name)
		}
	}
	if err := op.Linked.check(members...); err != nil {
		return err
	}
	for _, e := range members {
		if e.IsLinked() { // an earlier member may have been another of its names
			e = s.tree.get(e.Key())
		}
		s.removeName(e, now, result)
	}
	return nil
}

func (op *RemoveGroup) members(t tree) (members []*Entry) {
	prefix := string(op.Group.Family)
	for packed := range t.dirents.from(Key{op.Dir, prefix}) {
		name := packed.key().Name
		if !strings.HasPrefix(name, prefix) {
			break
		}
		if op.Group.Has(name) {
			if e := t.entryOf(packed); e.IsFile() {
				members = append(members, e)
			}
		}
	}
	return members
}

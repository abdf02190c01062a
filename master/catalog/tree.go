package catalog

import (
	"slices"
	"strings"

	"github.com/blockfs/blockfs/internal/block"
)

// tree adds the rules of a filesystem to an index: where a name may go, what a
// directory counts, and what a file inherits.
type tree struct{ *index }

func newTree(undo *undoLog) tree { return tree{newIndex(undo)} }

// find is get, with an error in place of nil.
func (t tree) find(key Key) (*Entry, error) {
	if e := t.get(key); e != nil {
		return e, nil
	}
	return nil, block.ErrNotFound
}

// checkKey fails unless a key has a valid name, in a directory that exists.
func (t tree) checkKey(at Key) error {
	if err := CheckName(at.Name); err != nil {
		return err
	}
	dir, err := t.find(Self(at.Dir))
	if err == nil && !dir.IsDir() {
		return block.ErrNotDir
	}
	return err
}

// lookup returns the entry with a name, or the error that a system call would give.
func (t tree) lookup(at Key) (*Entry, error) {
	if err := t.checkKey(at); err != nil {
		return nil, err
	}
	return t.find(at)
}

// copyOf returns a copy of an inode's entry, for the caller to change and then put.
func (t tree) copyOf(ino block.Ino) (*Entry, error) {
	e, err := t.find(Self(ino))
	if err != nil {
		return nil, err
	}
	return new(*e), nil
}

// updateInode changes an inode's attributes, and sets its ctime.
func (t tree) updateInode(ino block.Ino, now int64, change func(*Inode)) error {
	e, err := t.copyOf(ino)
	if err == nil {
		change(&e.Inode)
		e.Ctime = now
		t.put(e)
	}
	return err
}

// link adds an entry whose name is free, and counts it in its directory. If the entry is
// linked, its inode takes the place of the one that the other names lead to.
func (t tree) link(e *Entry, now int64) {
	if e.IsLinked() {
		t.put(&Entry{t.byIno(e.Ino).Dirent, e.Inode})
		t.addFurther(packDirent(e.Dirent))
	} else {
		t.put(e)
	}
	t.countChild(e, +1, now)
}

// unlink is the reverse of link. It leaves the inode's versions to the caller.
func (t tree) unlink(e *Entry, now int64) {
	if e.IsLinked() {
		t.dropOneName(e.Dirent, now)
	} else {
		t.remove(e)
	}
	t.countChild(e, -1, now)
}

// dropOneName takes a name from an inode that has others. If the inode is packed with that
// name, it moves to the first of the others.
func (t tree) dropOneName(name Dirent, now int64) {
	old := t.byIno(name.Ino)
	e := new(*old)
	if old.Dirent == name {
		t.remove(old)
		e = old.WithName(t.further.of(name.Ino)[0].key())
		name = e.Dirent
	}
	t.removeFurther(packDirent(name))
	e.FurtherNames--
	e.Ctime = now
	t.put(e)
}

func (t tree) countChild(child *Entry, change int32, now int64) {
	dir := *t.byIno(child.Parent)
	dir.Children += uint32(change)
	if child.IsDir() {
		dir.Subdirs += uint32(change)
	}
	dir.Mtime, dir.Ctime = now, now
	t.put(&dir)
}

// isWithin reports whether a directory is top, or lies below it.
func (t tree) isWithin(dir block.Ino, top *Entry) bool {
	for ; dir != 0 && top.IsDir(); dir = t.byIno(dir).Parent {
		if dir == top.Ino {
			return true
		}
	}
	return false
}

func (t tree) path(e *Entry) string {
	var names []string
	for ; e != nil && e.Parent != 0; e = t.byIno(e.Parent) {
		names = append(names, e.Name)
	}
	slices.Reverse(names)
	return strings.Join(names, "/")
}

// Package inodes is the table of the kernel's inodes: their ids, the files that they stand
// for, and the content that their open handles are bound to.
//
// The kernel gives an inode one backing file, one page cache and one size. So a file has
// one inode for each of its contents (a version or a draft) that is open, and all of them
// show the file's st_ino. Each inode belongs to one dentry, so a linked file has inodes for
// each of its names too. Table.Select has the two cases in which a dentry borrows another's.
//
// Invariants:
//   - All the handles of an inode have the same content. An inode with no handle follows
//     its file from one version to the next.
//   - An inode stays in the table while the kernel has a reference to it or a handle on it.
//   - An id is never used twice.
//
// The table is plain data: it holds numbers, names and attributes, but no open file,
// timer or callback, and it does no I/O.
//
// Lock order: an inode's DataPath, then Table.mu.
package inodes

import (
	"slices"
	"sync"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node/vfs"
)

// RootID is the id that FUSE gives the root directory.
const RootID = 1

// Table holds the inodes of one mount.
type Table struct {
	mu     sync.Mutex
	lastID uint64
	byID   map[uint64]*Inode
	byFile map[block.Ino][]*Inode // leaves out private inodes
}

// NewTable returns a table that has only the root directory.
func NewTable(root vfs.File) *Table {
	t := &Table{lastID: RootID - 1, byID: map[uint64]*Inode{}, byFile: map[block.Ino][]*Inode{}}
	in := t.addPrivate(Dentry{}, root)
	in.lookups = 1
	t.share(in)
	return t
}

// Get returns the inode with an id, or the zero View. The inode that a request is
// about is always in the table.
func (t *Table) Get(id uint64) View {
	t.mu.Lock()
	defer t.mu.Unlock()
	if in := t.byID[id]; in != nil {
		return t.view(in)
	}
	return View{}
}

// View returns an inode's state now. The inode need no longer be in the table.
func (t *Table) View(in *Inode) View {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.view(in)
}

// AppendIDs appends the ids of a file's inodes, but for the private ones.
func (t *Table) AppendIDs(ids []uint64, file block.Ino) []uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, in := range t.byFile[file] {
		ids = append(ids, in.ID)
	}
	return ids
}

// OtherDentries returns the dentries of the other inodes of an inode's file, but for its own.
func (t *Table) OtherDentries(in *Inode) (dentries []Dentry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, other := range t.byFile[in.file] {
		if other.at != in.at {
			dentries = append(dentries, other.at)
		}
	}
	return dentries
}

// Select returns the inode at a dentry that is bound to some content of a file, or
// else one that is free to be. But a dentry borrows another's inode if the kernel must
// see that both are one file:
//   - for a special file, since the kernel finds a pipe or a listening socket by its inode
//   - for a linked file's draft, so that all mappings of that share their pages, even once the
//     lender's name has been removed
func (t *Table) Select(at Dentry, file vfs.File, content vfs.Content) *Inode {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.selectInode(at, file, content)
}

// selectInode gives a new inode to a file that another node has renamed. With the old
// inode under both names, the kernel would take a rename from one to the other for
// a rename between hard links, and do nothing. It needs t.mu.
func (t *Table) selectInode(at Dentry, file vfs.File, content vfs.Content) *Inode {
	var free, borrowed *Inode
	for _, in := range t.byFile[file.Ino] {
		switch {
		case file.IsSpecial():
			return in
		case in.at != at:
			if in.mayLend(file, content) {
				borrowed = in
			}
		case !in.isOpen():
			free = in
		case in.content == content && !in.corrupt:
			return in
		}
	}
	if borrowed != nil {
		borrowed.lent = content
		return borrowed
	}
	if free == nil {
		free = t.addPrivate(at, file)
		t.share(free)
	}
	return free
}

// mayLend is false for a first put, which nobody else can open.
func (s *state) mayLend(file vfs.File, content vfs.Content) bool {
	hasDraft := s.isOpen() && s.content == content && s.handles[0].OfDraft
	return hasDraft && !file.FirstPut && (file.IsLinked() || s.lent == content)
}

// Lookup counts a reference by the kernel to the inode that Select gives for a file's content.
func (t *Table) Lookup(at Dentry, file vfs.File) View {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.reference(t.selectInode(at, file, file.Content), file)
}

// LookupPrivate counts a reference by the kernel to a new private inode.
func (t *Table) LookupPrivate(at Dentry, file vfs.File) View {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.reference(t.addPrivate(at, file), file)
}

// LookupOpened counts a reference by the kernel to an inode that CREATE has just bound.
func (t *Table) LookupOpened(in *Inode, file vfs.File) View {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.reference(in, file)
}

// Forget drops some of the kernel's references to an inode. If that takes the inode out
// of the table, it returns its last state and true.
func (t *Table) Forget(id, lookups uint64) (View, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	in := t.byID[id]
	if in == nil || id == RootID {
		return View{}, false
	}
	in.lookups -= lookups
	if !t.dropIfUnused(in) {
		return View{}, false
	}
	return t.view(in), true
}

// Move follows a rename of an inode by this kernel, or the link that names it, and returns the inode's file.
func (t *Table) Move(in *Inode, to Dentry) block.Ino {
	t.mu.Lock()
	defer t.mu.Unlock()
	in.at = to
	return in.file
}

// The methods below need t.mu.

func (t *Table) addPrivate(at Dentry, file vfs.File) *Inode {
	t.lastID++
	in := &Inode{ID: t.lastID, state: state{file: file.Ino, at: at, private: true, lastAttr: file, owner: file.UID}}
	t.byID[in.ID] = in
	return in
}

// share lets lookups find a private inode.
func (t *Table) share(in *Inode) {
	in.private = false
	t.byFile[in.file] = append(t.byFile[in.file], in)
}

func (t *Table) reference(in *Inode, file vfs.File) View {
	in.lookups++
	in.setLastAttr(file)
	return t.view(in)
}

func (t *Table) dropIfUnused(in *Inode) bool {
	if in.lookups > 0 || in.isOpen() {
		return false
	}
	delete(t.byID, in.ID)
	if rest := slices.DeleteFunc(t.byFile[in.file], func(other *Inode) bool { return other == in }); len(rest) > 0 {
		t.byFile[in.file] = rest
	} else {
		delete(t.byFile, in.file)
	}
	return true
}

func (t *Table) view(in *Inode) View {
	ofFile := t.byFile[in.file]
	return View{
		Inode: in, File: in.file, At: in.at, Private: in.private, Unnamed: in.isUnnamed(), LastAttr: in.lastAttr,
		Binding: in.binding(), Handles: len(in.handles),
		FileInodes: len(ofFile), FileIsOpen: slices.ContainsFunc(ofFile, (*Inode).isOpen),
	}
}

package inodes

import (
	"time"

	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/vfs"
)

// SetLastAttr records the attributes that the kernel is about to be given. They were worked
// out for a binding, so it refuses them if the inode is no longer bound to the same content.
func (t *Table) SetLastAttr(in *Inode, bound Binding, file vfs.File) (View, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if in.isOpen() != bound.IsOpen() || in.isOpen() && in.content != bound.Content {
		return View{}, false
	}
	if in.isUnnamed() { // the only record of its attributes is here, and may have been edited since the caller read it
		file.Entry = in.lastAttr.Entry
	}
	in.setLastAttr(file)
	return t.view(in), true
}

func (s *state) setLastAttr(file vfs.File) {
	s.sizeChanged = s.sizeChanged || file.Size != s.lastAttr.Size
	s.ownerChanged = s.ownerChanged || file.UID != s.owner
	s.lastAttr = file
}

// EditLastAttr changes the attributes of a removed file. The catalog no longer has
// them, so they live on only here, for the descriptors that are still open.
func (t *Table) EditLastAttr(in *Inode, set catalog.SetAttr, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	in.lastAttr.Entry = new(*in.lastAttr.Entry) // entries are shared, and never changed in place
	set.ApplyTo(&in.lastAttr.Inode, now.UnixNano())
}

// EditLastXattr is EditLastAttr for one of the user's extended attributes.
func (t *Table) EditLastXattr(in *Inode, set catalog.SetXattr, now time.Time) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	in.lastAttr.Entry = new(*in.lastAttr.Entry)
	return set.ApplyTo(&in.lastAttr.Inode, now.UnixNano())
}

// NoteWrittenSize records the size of a file that has been written from empty. The kernel
// knows that size without being told, if all the writes went through one handle of one inode.
func (t *Table) NoteWrittenSize(in *Inode, size int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.byFile[in.file]) == 1 && len(in.handles) == 1 {
		in.lastAttr.Size, in.sizeChanged = size, false
	}
}

// NoteChown records an owner that the kernel has set itself.
func (t *Table) NoteChown(in *Inode, uid uint32) {
	t.mu.Lock()
	defer t.mu.Unlock()
	in.owner = uid
}

// KernelKnowsOwner reports whether the kernel is sure to take a user for the inode's owner.
func (t *Table) KernelKnowsOwner(in *Inode, uid uint32) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return !in.ownerChanged && in.owner == uid
}

package inodes

import (
	"slices"

	"github.com/blockfs/blockfs/fs/proc"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node/vfs"
)

// Handle describes one of an inode's open files.
type Handle struct {
	ID            uint64 // never 0
	Opener        proc.Thread
	Reads, Writes bool
	OfDraft       bool // its content is a draft, and not a version
}

// Binding is the content that an inode is bound to. It is zero for an inode with no handle.
type Binding struct {
	Content vfs.Content
	// Handle is the id of a handle on that content. For a draft it is a writer's if there is
	// one, because only a writer moves on to its file's latest version.
	Handle uint64
}

// IsOpen reports whether the inode has a handle.
func (b Binding) IsOpen() bool { return b.Handle != 0 }

func (s *state) isOpen() bool { return len(s.handles) > 0 }

func (s *state) binding() Binding {
	if !s.isOpen() {
		return Binding{}
	}
	chosen := 0
	if s.handles[0].OfDraft {
		chosen = max(0, slices.IndexFunc(s.handles, func(h Handle) bool { return h.Writes }))
	}
	return Binding{Content: s.content, Handle: s.handles[chosen].ID}
}

// Bound says what the kernel knew of an inode when a handle was bound to it.
type Bound struct {
	// Earlier is the id of a handle that the inode already had, or 0 if this is its first.
	Earlier uint64
	// KnowsContent means that the kernel's last attributes were those of the handle's content.
	KnowsContent bool
	// AttrStale means that the kernel must stop using the attributes that it has.
	AttrStale bool
	// LastSize is the last size that the kernel was given. If SizeUncertain, it may be going by an earlier one.
	LastSize      int64
	SizeUncertain bool
}

// Bind adds a handle to an inode. It reports false if the inode is bound to other
// content, or has been forgotten. It needs the lock of the inode's DataPath.
//
// If an inode's first handle reads, the caller must correct the kernel's idea of its size.
func (t *Table) Bind(in *Inode, content vfs.Content, h Handle) (Bound, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byID[in.ID] != in || in.isOpen() && in.content != content {
		return Bound{}, false
	}
	knowsContent := in.lastAttr.Content == content
	bound := Bound{
		Earlier: in.binding().Handle, KnowsContent: knowsContent, AttrStale: in.lookups > 0 && (h.Writes || !knowsContent),
		LastSize: in.lastAttr.Size, SizeUncertain: in.sizeChanged,
	}
	if !in.isOpen() && h.Reads {
		in.sizeChanged = false
	}
	in.content, in.handles = content, append(in.handles, h)
	if in.private {
		t.share(in)
	}
	return bound, true
}

// Assign makes a private inode stand for the file that is about to be bound to it. It reports
// false if the inode is no longer private. It needs the lock of the inode's DataPath.
func (t *Table) Assign(in *Inode, file vfs.File) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if in.private {
		in.file, in.lastAttr = file.Ino, file
	}
	return in.private
}

// Unbound is what has become of an inode that has lost a handle.
type Unbound int

// The outcomes.
const (
	StillOpen Unbound = iota
	Closed
	ClosedStale // the kernel must stop using the attributes that it has
	Dropped     // the kernel had forgotten the inode, which has now left the table
)

// Unbind takes a handle off its inode. It needs the lock of the inode's DataPath.
func (t *Table) Unbind(in *Inode, handle uint64) Unbound {
	t.mu.Lock()
	defer t.mu.Unlock()
	in.handles = slices.DeleteFunc(in.handles, func(h Handle) bool { return h.ID == handle })
	if in.isOpen() {
		return StillOpen
	}
	stale := in.content != in.lastAttr.Content
	in.content, in.corrupt = 0, false
	switch {
	case t.dropIfUnused(in):
		return Dropped
	case stale:
		return ClosedStale
	}
	return Closed
}

// MarkCorrupt records that a handle reads a copy that has been found bad. Until its
// inode is closed, lookups are given another, so that new opens get a good copy.
func (t *Table) MarkCorrupt(in *Inode, handle uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if slices.ContainsFunc(in.handles, func(h Handle) bool { return h.ID == handle }) {
		in.corrupt = true
	}
}

// Writers lists one thread and then others that have opened a file to write it, up to a limit.
func (t *Table) Writers(file block.Ino, first proc.Thread, limit int) []proc.Thread {
	writers := []proc.Thread{first}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, in := range t.byFile[file] {
		for _, h := range in.handles {
			if len(writers) == limit {
				return writers
			}
			if h.Writes && !slices.Contains(writers, h.Opener) {
				writers = append(writers, h.Opener)
			}
		}
	}
	return writers
}

// HandleIDs lists an inode's handles, oldest first.
func (t *Table) HandleIDs(in *Inode) (ids []uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, h := range in.handles {
		ids = append(ids, h.ID)
	}
	return ids
}

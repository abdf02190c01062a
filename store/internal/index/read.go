package index

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/layout"
)

// Copy is a copy as one reader sees it. The copy may since have been unlisted.
type Copy struct {
	File    *File
	Name    layout.Name
	Version block.VersionID // 0 for the bytes of an unsealed draft
	Size    int64           // from the caller, since the index keeps no sizes
	Stamp   Stamp           // the caller sets it, once it has opened the file
}

func (e entry) copy(id block.VersionID, size int64) Copy {
	return Copy{File: e.file, Name: e.location(id).Name, Version: id, Size: size}
}

// Acquire finds the copy of a version, and makes the caller a user of its file until Release.
func (x *Index) Acquire(id block.VersionID, size int64) (Copy, bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	e, ok := x.copies.entries[id]
	if !ok {
		return Copy{}, false
	}
	e.file.users++
	x.touch(e.file)
	return e.copy(id, size), true
}

// AcquireDraft is Acquire for the bytes of a draft, sealed or not.
func (x *Index) AcquireDraft(d *Draft, size int64) Copy {
	x.mu.Lock()
	defer x.mu.Unlock()
	d.file.users++
	return Copy{File: d.file, Name: d.name, Version: d.sealed, Size: size}
}

// Release ends a use that Acquire or AcquireDraft began.
func (x *Index) Release(f *File) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.release(f)
}

// Presence says whether a version has a copy.
type Presence uint8

// The kinds of presence.
const (
	Absent    Presence = iota
	DraftOpen          // it is listed, but its draft may yet be unsealed and changed
	Complete
)

// Peek finds the copy of a version without using it, so the copy can still be evicted.
func (x *Index) Peek(id block.VersionID, size int64) (Copy, Presence) {
	x.mu.Lock()
	defer x.mu.Unlock()
	switch e, ok := x.copies.entries[id]; {
	case !ok:
		return Copy{}, Absent
	case e.draftOpen:
		return e.copy(id, size), DraftOpen
	default:
		return e.copy(id, size), Complete
	}
}

// RecordRead records that a program on this node has opened an acquired file as a
// partition of an RDD, and makes the file resident if it should be.
func (x *Index) RecordRead(f *File, level block.Level, rdd block.RDD) (wasInMemory bool, _ Deletions) {
	x.mu.Lock()
	defer x.mu.Unlock()
	f.rdd, wasInMemory = rdd, f.inMemory()
	x.promote(f, Spec{Level: level, RDD: rdd})
	x.touch(f)
	return wasInMemory, x.trash.take()
}

// Touch makes an acquired file the most recently used.
func (x *Index) Touch(f *File) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.touch(f)
}

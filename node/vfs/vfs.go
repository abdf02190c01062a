// Package vfs has the plain data in which a mount and its node describe files.
package vfs

import (
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// Access says what an open is for.
type Access struct {
	Read, Write bool
	Truncate    bool // needs Write
	Append      bool // needs Write
	Exclusive   bool // the file must be new
}

// Owner says whose a new entry is.
type Owner struct{ UID, GID uint32 }

// Content identifies the bytes behind a file: a version, or a draft. It is 0
// for a file that has never had any.
type Content uint64

// Extent is the part of a file's attributes that its content decides.
type Extent struct {
	Content   Content
	Bytes     block.VersionID // the same for versions that differ only in level; 0 for a draft
	Size      int64
	Allocated int64 // Size, less holes
	Modified  int64
	Draft     bool // the content can change at any moment
}

// ExtentOf describes the published version of an entry.
func ExtentOf(e *catalog.Entry) Extent {
	return Extent{
		Content: Content(e.Version.ID), Bytes: e.BytesID,
		Size: e.Version.Length() + int64(len(e.Target)), Allocated: e.Version.Allocated(), Modified: e.Mtime,
	}
}

// File is an entry as this node's programs see it.
type File struct {
	*catalog.Entry
	Extent
	// Until is how long the kernel may cache the file, unless it is revoked sooner.
	Until time.Time
	// Busy marks a directory whose times can change with no revocation. The kernel may cache only its name.
	Busy bool
}

// FileOf describes the published version of an entry, under the node's lease on it.
func FileOf(view proto.View) File {
	return File{Entry: view.Entry, Extent: ExtentOf(view.Entry), Until: view.Until, Busy: view.Busy}
}

// Creation returns the operation that makes an entry.
func Creation(at catalog.Key, ino block.Ino, mode uint32, owner Owner) *catalog.Create {
	return &catalog.Create{At: at, Ino: ino, Mode: mode, UID: owner.UID, GID: owner.GID}
}

// Created returns the view of the entry that an operation has made, given the master's
// answer. That answer lacks the entry if another node has already removed or replaced it.
func Created(create *catalog.Create, answer proto.View) proto.View {
	if answer.Entry != nil && answer.Ino == create.Ino {
		return answer
	}
	return proto.View{Entry: create.Entry(time.Now().UnixNano())}
}

// WithVersion returns a copy of an entry that has another version.
func WithVersion(e *catalog.Entry, v block.Version, modified int64) *catalog.Entry {
	e = new(*e)
	e.Version, e.BytesID, e.Mtime = v, 0, modified
	return e
}

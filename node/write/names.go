package write

import (
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/vfs"
)

// This file is what lookups see of drafts, and what drafts must hear of changes to their files.

// ID identifies the draft's content, as a version id does a version's.
func (d *Draft) ID() vfs.Content { return d.id }

// File returns the number of the draft's file.
func (d *Draft) File() block.Ino { return d.file }

// IsPut reports whether the draft is all or nothing.
func (d *Draft) IsPut() bool { return d.kind != ordinary }

// IsHeld reports whether the draft is a put that only Commit can publish.
func (d *Draft) IsHeld() bool { return d.kind == heldPut }

// IsShared reports whether another writer of the file would join the draft.
func (d *Draft) IsShared() bool { return d.kind == ordinary && d.table.get(d.file) == d }

// Changed reports whether the draft has content of its own.
func (d *Draft) Changed() bool { return d.content.Load() != nil }

// BeganEmpty reports whether the draft's file had no bytes when the draft began.
func (d *Draft) BeganEmpty() bool { return d.base.entry().Version.Length() == 0 }

// FlushedEarly reports whether a flush of the draft has proved not to be the last.
func (d *Draft) FlushedEarly() bool { return d.flushes.early.Load() }

// Has reports whether a file has a draft on this node.
func (s *Drafts) Has(file block.Ino) bool { return s.table.get(file) != nil }

// Retired counts the drafts that have been published or dropped. If it has changed while
// the caller asked the master about a file, the answer may be from before that file's
// draft was published, although the draft has gone.
func (s *Drafts) Retired() uint64 { return s.table.retired.Load() }

// Overlay returns a file as readers on this node would get it: its draft, if it has one
// that they share, and else its published version.
func (s *Drafts) Overlay(view proto.View) vfs.File {
	if d := s.table.get(view.Ino); d != nil && (d.kind == ordinary || view.FirstPut) {
		if extent, ok := d.changedExtent(); ok {
			return vfs.File{Entry: view.Entry, Extent: extent}
		}
		// Mappings of the draft are coherent only if all are of the same content from the start.
		if extent := vfs.ExtentOf(view.Entry); d.mappable.Load() && d.base.entry().Version.ID == view.Version.ID {
			extent.Content, extent.Draft = d.id, true
			return vfs.File{Entry: view.Entry, Extent: extent}
		}
	}
	return vfs.FileOf(view)
}

// SetModified sets the time of the last write to a file's draft, if it has one.
func (s *Drafts) SetModified(file block.Ino, modified int64) error {
	d := s.table.get(file)
	if d == nil {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if content := d.content.Load(); content != nil {
		return content.SetModified(modified)
	}
	return nil
}

// MayBeRemoved follows a change that may have removed a file. Programs do that with
// their open temporary files, of which nothing is to be recovered.
func (s *Drafts) MayBeRemoved(file block.Ino) {
	d := s.table.get(file)
	if d == nil {
		return
	}
	// A draft that has been closed keeps its file until it ends, and the remover may want the space next.
	if f := d.flushes.last(); f != nil && d.wasLastClose(f) || d.state.get() == ended {
		_ = d.ifStillOpen(d.publisher.Life, noCheck) // it fails once the draft has ended
	}
	s.tasks.Go(func() { // a removal does not wait for a writer
		if _, err := d.publisher.Master.Names.Lookup(d.publisher.Life, catalog.Self(file)); !errors.Is(err, block.ErrNotFound) {
			return
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		if content := d.content.Load(); content != nil {
			d.claim.Orphan()
			content.RemoveRecoveryLink()
		}
	})
}

// NoteChange keeps a new file's name and attributes up to date, in case this node has
// to make the file again.
func (s *Drafts) NoteChange(view proto.View) {
	if view.Entry == nil {
		return
	}
	if d := s.table.get(view.Ino); d != nil && view.FirstPut {
		d.base.updateFirstPut(view.Entry)
	} else if d != nil {
		d.noteAttributes(view.Entry)
	}
}

// Recreate makes a file again if it is a first put of this node's, whose name the master
// removed while this node counted as dead. It reports whether it did.
func (s *Drafts) Recreate(file block.Ino) bool {
	d := s.table.get(file)
	if d == nil || !d.base.entry().FirstPut {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	content := d.content.Load()
	if content == nil || d.claim.Orphaned() || d.pending != nil {
		return false
	}
	err := d.publisher.Renew(&d.claim, content, d.target())
	if errors.Is(err, proto.ErrLockLost) {
		d.fail(err)
	}
	return err == nil
}

package fs

import (
	"context"
	"errors"
	"slices"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/blockfs/blockfs/fs/closes"
	"github.com/blockfs/blockfs/fs/device"
	"github.com/blockfs/blockfs/fs/locks"
	"github.com/blockfs/blockfs/master/proto"
)

// maxWritersInspected bounds the openers of a draft whose descriptors one close looks through.
const maxWritersInspected = 4

// Flush comes at every close of a descriptor, with nothing to mark the last. Its error is that of the close.
// It stores a writer's draft, unless the close is seen not to be the last, or to be a kill.
func (fs *FS) Flush(_ <-chan struct{}, in *fuse.FlushIn) fuse.Status {
	h, owner := fs.handles.file(in.Fh), proto.LockOwner{ID: in.LockOwner}
	h.closes.NoteFlush()
	writer, draft := h.file.Writer(), h.file.Draft()
	if writer == nil {
		fs.locks.FreeOwner(h.ino, owner)
		return fuse.OK
	}
	change := fs.cache.BeginClose(fs.inodes.View(h.inode).At.DirID)
	end := func(err error) fuse.Status {
		defer fs.locks.FreeOwner(h.ino, owner)
		change.End(err)
		return fs.errors.handleStatus(h, "close", err)
	}

	if err := fs.abortIfLockLost(h); err != nil {
		return end(err)
	}
	closing, mayBeLast := h.closes.NoteClose(threadOf(&in.InHeader))
	if !mayBeLast {
		return end(writer.Failure())
	}
	if !draft.Changed() {
		return end(writer.Flush())
	}
	if draft.BeganEmpty() { // this spares the next reader binder.correctSize
		fs.inodes.NoteWrittenSize(h.inode, writer.Extent().Size)
	}
	writer.Closing(closing.ByOpener)
	if err := writer.PublishAppends(); err != nil || !draft.Changed() {
		return end(err)
	}
	if !draft.IsPut() && writer.IsCheapToFlush() {
		return end(writer.Flush())
	}
	openers := fs.inodes.Writers(h.ino, h.closes.Opener(), maxWritersInspected)
	verdict, inTime := h.closes.Inspect(closing, draft, openers, func(verdict closes.Verdict) {
		fs.kernel.reply(in.Unique, end(fs.followVerdict(h, verdict)))
	})
	if !inTime {
		return device.ReplySent
	}
	return end(fs.followVerdict(h, verdict))
}

// followVerdict stores the draft, abandons it or leaves it open, and returns the error of the close.
func (fs *FS) followVerdict(h *fileHandle, verdict closes.Verdict) error {
	writer := h.file.Writer()
	switch verdict {
	case closes.StillOpen:
		return writer.Failure()
	case closes.WriterFailed:
		writer.Abort(closes.ErrWriterFailed)
		fs.errors.handleStatus(h, "close", closes.ErrWriterFailed) // only for the record, since the caller is dying
		return nil
	case closes.WriterMayHaveFailed:
		return writer.MarkUndecided()
	}
	return writer.Flush()
}

// abortIfLockLost keeps what was written under a lost lock from being published over the next holder's work.
func (fs *FS) abortIfLockLost(h *fileHandle) error {
	err := fs.locks.CheckFile(context.Background(), h.ino)
	if errors.Is(err, proto.ErrLockLost) && h.file.Changed() {
		h.file.Writer().Abort(err)
	}
	return err
}

// Release comes once for each handle, after its last close has returned. A writer's draft is published now.
func (fs *FS) Release(_ <-chan struct{}, in *fuse.ReleaseIn) {
	fs.barrier.BeginBackground()
	defer fs.barrier.EndBackground()
	h := fs.handles.file(in.Fh)
	h.closes.BeginRelease()
	defer h.closes.EndRelease()
	if h.file.Changed() {
		_ = fs.abortIfLockLost(h) // no call is left to fail
	}
	fs.binder.unbind(h)
	fs.follower.detach(h)
	if h.file.IsPut() && !h.closes.Flushed() && h.file.Extent().Size == 0 {
		h.file.Discard() // the kernel could not open the backing file, and has failed the open
	} else {
		h.file.Close()
	}
	// The locks go last, so that their next holder finds what was written under them.
	fs.locks.FreeHandle(h.ino, h)
}

// closeEvidence is a writer's write.CloseEvidence, by which the node asks whether a close was the last.
type closeEvidence struct {
	*closes.File
	handle *fileHandle
	locks  *locks.Table
	errors *reporter
}

// HoldsLocks knows only of writes that the node has served.
func (e closeEvidence) HoldsLocks() bool {
	owners := e.handle.lastWriter.Load()
	return owners != nil && slices.ContainsFunc(*owners, e.locks.AnyOf)
}

// Failure also records why a put is abandoned, since no call is left to fail.
func (e closeEvidence) Failure(asFlushed bool) error {
	err := e.File.Failure(asFlushed)
	e.errors.handleStatus(e.handle, "close", err)
	return err
}

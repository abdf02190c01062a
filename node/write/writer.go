package write

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node/publish"
	"github.com/blockfs/blockfs/node/vfs"
	"github.com/blockfs/blockfs/store"
)

// Writer is one open of a draft for writing. Its methods may be called concurrently,
// but none after Close or Discard.
type Writer struct {
	draft    *Draft
	access   vfs.Access
	evidence CloseEvidence

	passthrough atomic.Bool           // the kernel serves its writes
	soughtEnd   atomic.Pointer[int64] // see seek.go

	// These are guarded by Draft.mu.
	closing bool // one of its descriptors has been closed since its last write
	wrote   bool // it has written something that is not published yet
	style   style
}

// writerSet is the writers of a draft. Draft.mu guards it.
type writerSet struct {
	open        map[*Writer]struct{}
	turnTimeout time.Duration // of a write's wait for another node
	hadOther    bool          // a writer has left, and its writes are still in the draft
	closes      closeHistory
}

func (s *writerSet) add(w *Writer) {
	if s.open == nil {
		s.open = map[*Writer]struct{}{}
	}
	s.open[w] = struct{}{}
}

func (s *writerSet) list() []*Writer { return slices.Collect(maps.Keys(s.open)) }

func (s *writerSet) all(holds func(*Writer) bool) bool {
	for w := range s.open {
		if !holds(w) {
			return false
		}
	}
	return true
}

// Draft returns what the writer writes.
func (w *Writer) Draft() *Draft { return w.draft }

// Access returns what the writer was opened for.
func (w *Writer) Access() vfs.Access { return w.access }

// hasWritten reports whether the writer may have written what is not published yet. It needs Draft.mu.
func (w *Writer) hasWritten() bool { return w.wrote || w.passthrough.Load() }

// Reopen adds another writer to the draft, even if that is a put or its file has been removed.
func (w *Writer) Reopen(ctx context.Context, access vfs.Access) (*Writer, error) {
	w.draft.mu.Lock()
	defer w.draft.mu.Unlock()
	if w.draft.state.get() == ended { // only a stop ends a draft that has writers
		return nil, errStopped
	}
	return w.draft.join(ctx, access)
}

// WriteAt writes all of p.
func (w *Writer) WriteAt(ctx context.Context, p []byte, offset int64) error {
	e := publish.Edit{From: offset, Apply: func(copied *store.Writer) error { return copied.WriteAt(p, offset) }}
	return w.edit(ctx, e, len(p))
}

// Append writes all of p at the end, wherever other nodes have moved that.
func (w *Writer) Append(ctx context.Context, p []byte) error {
	return w.edit(ctx, publish.Edit{From: block.MaxSize, Apply: func(copied *store.Writer) error { return copied.WriteAt(p, store.AtEnd) }}, 0)
}

// Truncate sets the size.
func (w *Writer) Truncate(ctx context.Context, size int64) error {
	return w.edit(ctx, publish.Truncation(size), 0)
}

// Allocate is fallocate(2).
func (w *Writer) Allocate(ctx context.Context, mode uint32, offset, length int64) error {
	return w.edit(ctx, publish.Edit{From: offset, Apply: func(copied *store.Writer) error { return copied.Allocate(mode, offset, length) }}, 0)
}

// edit makes a change that overwrites some number of bytes at e.From.
func (w *Writer) edit(ctx context.Context, e publish.Edit, overwrites int) error {
	return w.draft.withTurn(ctx, func() error { return w.tryEdit(ctx, e, overwrites) })
}

// withTurn repeats an attempt for as long as it fails with block.ErrLocked. It waits for the
// file's turn without the draft's lock, so as not to hold up the draft's other users.
func (d *Draft) withTurn(ctx context.Context, try func() error) error {
	for deadline := time.Now().Add(d.writers.turnTimeout); ; {
		if err := try(); !errors.Is(err, block.ErrLocked) {
			return err
		}
		switch err := d.publisher.Master.Claims.AwaitTurn(ctx, d.file); {
		case err == nil: // the turn may be this node's now
		case !errors.Is(err, block.ErrLocked):
			return err
		case ctx.Err() != nil:
			return block.ErrInterrupted
		case time.Now().After(deadline):
			return block.ErrBusy.Errorf("another node is still writing the file")
		}
	}
}

func (w *Writer) tryEdit(ctx context.Context, e publish.Edit, overwrites int) error {
	w.draft.mu.Lock()
	defer w.draft.mu.Unlock()
	w.closing, w.wrote = false, true
	err := w.draft.edit(ctx, e, func() error { return w.checkSoughtEnd(ctx, e.From, overwrites) })
	if err == nil {
		w.soughtEnd.Store(nil)
		w.style = max(w.style, styleOfEdit(e, w.draft.base.entry().Version.Length()))
	}
	return err
}

// Failure says why the draft cannot be published, if that is so.
func (w *Writer) Failure() error {
	w.draft.mu.RLock()
	defer w.draft.mu.RUnlock()
	return w.draft.failure
}

// Abort keeps the draft from being published.
func (w *Writer) Abort(cause error) {
	d := w.draft
	d.mu.Lock()
	defer d.mu.Unlock()
	d.fail(cause)
	d.flushes.expectAnother(d.pending != nil)
	_ = d.withdraw() // if this fails, the draft's end tries again: see publish.Claim.Release
	if d.isRecoverable() && !d.syncedHere.Load() {
		d.leaveForRecovery() // now, since the node may stop before the draft ends
	}
}

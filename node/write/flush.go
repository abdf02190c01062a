package write

import (
	"github.com/blockfs/blockfs/node/peer"
	"github.com/blockfs/blockfs/node/publish"
)

// The kernel reports every close of a descriptor, as a flush, and only a flush can fail
// the close. It says which was the last only afterwards, by a release. So each flush that
// may be the last does all that can fail, and leaves a pending version.

// closeHistory says how a draft's descriptors have been closed so far.
type closeHistory uint8

const (
	neverClosed closeHistory = iota
	closedOnceByOpener
	closedOtherwise
)

// Closing notes that one of the writer's descriptors has been closed. It must come
// before any look at who still has the draft open, or two closes at once could
// each leave the flush to the other.
func (w *Writer) Closing(byOpener bool) {
	d := w.draft
	d.mu.Lock()
	defer d.mu.Unlock()
	w.closing = true
	if byOpener && d.writers.closes == neverClosed {
		d.writers.closes = closedOnceByOpener
	} else {
		d.writers.closes = closedOtherwise
	}
}

// IsCheapToFlush reports whether Flush costs less than finding out whether the draft is
// still open: the draft is small, and this is its opener's first close. That is nearly
// always the last, unless the draft is empty, as it is at a shell's redirection.
func (w *Writer) IsCheapToFlush() bool {
	d := w.draft
	d.mu.RLock()
	defer d.mu.RUnlock()
	content := d.content.Load()
	if content == nil || content.StartedFromBase() || d.writers.closes != closedOnceByOpener || d.mustSync() {
		return false
	}
	size := d.extent().Size
	return size > 0 && size <= peer.SmallCopy
}

// Flush follows a close that may be the last. It makes the draft a pending version,
// and reports all that went wrong.
func (w *Writer) Flush() error {
	d := w.draft
	d.mu.Lock()
	defer d.mu.Unlock()
	w.closing = true
	if !d.needsFlush() {
		return d.failure
	}
	// The kernel may have written more since an earlier flush, whose version is then out of date.
	// With no flush, the version is that of a checkpoint which has failed.
	if p := d.pending; p != nil && (d.flushes.last() == nil || p.Status != publish.Committed || !d.content.Load().HasBytes(p.Version.Length(), p.ContentSums)) {
		d.flushes.expectAnother(d.pending != nil)
		if err := d.withdraw(); err != nil {
			return err
		}
	}
	f := d.flushes.begin(d.publisher.Master.NewID(), d.writers.list(), d.extent().Size)
	defer f.answer()

	var err error
	if d.pending == nil {
		err = d.prepare()
	}
	switch {
	case d.pending != nil:
		f.size, f.sums = d.pending.Version.Length(), d.pending.ContentSums
		if d.kind == put {
			d.withdrawIfStillOpen(f, pendingPutTimeout)
		}
		return err
	case err != nil:
		d.state.on(prepareFailed)
	default: // there was nothing to publish
		d.state.on(withdrawn)
	}
	d.flushes.resolve()
	return err
}

// MarkUndecided follows a close of a put whose writer may have been killed. Nothing is
// stored until CloseEvidence.Failure can tell, and readers wait for that.
func (w *Writer) MarkUndecided() error {
	d := w.draft
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.needsFlush() {
		return d.failure
	}
	f := d.flushes.begin(d.publisher.Master.NewID(), d.writers.list(), d.extent().Size)
	defer f.answer()
	if d.pending != nil {
		return d.withdraw()
	}
	return d.claim.SetUndecidedFlush(f.id)
}

// needsFlush reports whether the draft has something for a close to publish, and no
// writer that is sure to go on. It needs d.mu.
func (d *Draft) needsFlush() bool {
	return d.kind != heldPut && d.state.get().publishable() && !d.claim.Orphaned() &&
		d.writers.all(func(w *Writer) bool { return w.closing })
}

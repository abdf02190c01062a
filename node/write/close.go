package write

import (
	"errors"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node/publish"
)

// A passthrough draft that is still mapped after its last close is polled, ever less often.
const firstUnmapPoll, lastUnmapPoll = 50 * time.Microsecond, 100 * time.Millisecond

var errAbandoned = block.ErrIO.Errorf("the write was abandoned")

// Close follows the kernel's release of the writer. If that was the last writer, the
// draft is published, as soon as no shared mapping can change it.
func (w *Writer) Close() {
	if w.closeUnlessMapped() {
		return
	}
	// Usually there is no mapping, and the kernel is just about to let go of the file.
	w.draft.tasks.Go(func() {
		for poll := firstUnmapPoll; w.draft.publisher.Life.Err() == nil; poll = min(2*poll, lastUnmapPoll) {
			time.Sleep(poll)
			if w.closeUnlessMapped() {
				return
			}
		}
	})
}

func (w *Writer) closeUnlessMapped() (closed bool) {
	d := w.draft
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.writers.open) == 1 && d.mappable.Load() && d.kernelCanWrite() {
		return false
	}
	d.removeWriter(w)
	return true
}

// Discard is Close for a writer that never reached its program. The draft is not
// published, unless it has had other writers.
func (w *Writer) Discard() {
	d := w.draft
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.writers.open) == 1 && !d.writers.hadOther {
		d.fail(errAbandoned)
	}
	d.removeWriter(w)
}

// removeWriter ends the draft with its last writer. It needs d.mu.
func (d *Draft) removeWriter(w *Writer) {
	defer w.evidence.Close()
	delete(d.writers.open, w)
	switch {
	case d.state.get() == ended: // the node is stopping
	case len(d.writers.open) > 0:
		d.writers.hadOther = true
		d.live.noteWrite()
		// Appenders may overlap for ever, and what has been closed must not wait for that to end.
		if w.hasWritten() && d.writers.all(func(other *Writer) bool { return other.access.Append }) {
			d.logLateFailure(d.live.publishClosed())
		}
	default:
		d.finish(w)
	}
}

// finish ends the draft after its last writer's close. It needs d.mu.
func (d *Draft) finish(last *Writer) {
	d.logLateFailure(d.prepareFinalBytes(last))
	d.end()
}

// logLateFailure reports an error, if there is one, that no call is left to return.
func (d *Draft) logLateFailure(err error) {
	if err != nil {
		d.publisher.Log.Error("cannot publish a block after its close had returned", "block", d.base.entry().Name, "error", err)
	}
}

// prepareFinalBytes makes the draft pending as it now is, unless its last flush has done
// that, or it is not to be published. It needs d.mu.
func (d *Draft) prepareFinalBytes(last *Writer) error {
	if d.kind == heldPut || !d.state.get().publishable() {
		return nil
	}
	asFlushed := d.isAsFlushed()
	if d.kind == put {
		// If its flush has been withdrawn, a mapping may have kept the put open ever since.
		mayHaveOutlivedFlush := d.pending == nil && d.mappable.Load()
		d.fail(last.evidence.Failure(asFlushed && !mayHaveOutlivedFlush))
	}
	if !asFlushed {
		if err := d.withdraw(); d.failure == nil {
			d.fail(err)
		}
	}
	if d.state.get() != changed || d.claim.Orphaned() {
		return nil
	}
	return d.prepare()
}

// isAsFlushed reports whether the draft has the bytes that its last flush stored.
// A mapping can change them afterwards, and so can a descriptor of io_uring's,
// whose close sends no flush. It needs d.mu.
func (d *Draft) isAsFlushed() bool {
	f := d.flushes.last()
	switch {
	case f == nil:
		return false
	case !d.passthrough.Load():
		return d.pending != nil || f.sums != nil // any write would have ended the flush
	case d.pending != nil && !d.mappable.Load() && !f.followed.Load():
		if extent := d.extent(); extent.Size == f.size && extent.Modified == d.pending.Modified {
			return true
		}
	}
	return f.sums != nil && d.content.Load().HasBytes(f.size, f.sums)
}

// end publishes the pending version or else discards the draft, and unlists it. It needs d.mu.
func (d *Draft) end() {
	d.presence.end(d.state.get())
	d.endClaim()
	d.forgetCreate()
	d.state.on(finished)
	if d.content.Load() != nil && d.readers.count > 0 {
		d.keepForReaders()
	} else if content := d.takeContent(); content != nil {
		content.Close()
	}
	if d.readers.count == 0 {
		d.base.close()
	}
	d.table.remove(d)
	d.live.schedule.stop()
}

// endClaim publishes the draft's version if it is pending, and else releases the claim. An
// ordinary file's bytes are left for recovery unless they are sure to be safe. It needs d.mu.
func (d *Draft) endClaim() {
	published := d.state.get() == pending
	if published {
		d.publisher.Publish(&d.claim, d.pending)
	} else {
		d.claim.Release()
	}
	if d.options.levelChanged && !published {
		d.applyLevelLater()
	}
	d.table.noteEnd(d.options)
	if safe := published && d.pending.Status == publish.Committed; !safe && d.isRecoverable() && !errors.Is(d.failure, errAbandoned) {
		d.leaveForRecovery()
	}
}

// takeContent follows endClaim. It returns the content, if any, for the caller to close. It needs d.mu.
func (d *Draft) takeContent() *publish.Content {
	if d.pending != nil {
		d.pending.Close()
		d.pending = nil
	}
	d.table.retired.Add(1) // before the content goes: see Drafts.Retired
	content := d.content.Swap(nil)
	d.syncedHere.Store(false)
	d.flushes.resolve()
	return content
}

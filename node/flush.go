package node

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/peer"
)

// closes says how a draft's descriptors have been closed, since it changed.
type closes uint8

const (
	neverClosed closes = iota
	onceByOpener
	closedOtherwise
)

// Closing hears that one of the handle's descriptors has been closed. It must come
// before any look at who still has the draft open, or two closes at once could
// each leave the flush to the other.
func (h *Handle) Closing(byOpener bool) {
	if h.access.Write {
		h.draft.mu.Lock()
		defer h.draft.mu.Unlock()
		h.closing = true
		if byOpener && h.draft.closes == neverClosed {
			h.draft.closes = onceByOpener
		} else {
			h.draft.closes = closedOtherwise
		}
	}
}

// Flush follows a close of one of the handle's descriptors that may be the last. It
// stores the draft, and reports all that went wrong.
func (h *Handle) Flush() error { return h.FlushUnless(never) }

// FlushUnless is Flush, unless the draft is surely still open. It may ask that more
// than once, and with the draft locked.
func (h *Handle) FlushUnless(surelyOpen func() bool) error {
	if !h.access.Write {
		return nil
	}
	d := h.draft
	ahead, isAhead := d.storesAhead()
	open := !isAhead && surelyOpen()
	d.mu.Lock()
	defer d.mu.Unlock()
	h.closing = true
	if open || !d.awaitsFlush() {
		return d.failure
	}
	if d.pending != nil && !d.unchangedSincePending() {
		d.goesOn()
		if err := d.withdraw(); err != nil {
			return err
		}
	}
	f := d.beginFlush()
	defer f.answered.Store(true)
	var err error
	if d.pending == nil && isAhead {
		if open, err = d.prepareAhead(ahead, surelyOpen); open {
			d.goesOn()
			return nil
		}
	}
	if d.pending == nil && err == nil && !d.orphan {
		err = d.prepare()
	}
	if d.refused.Store(d.pending == nil && err != nil); d.pending == nil {
		d.replaceFlush(nil)
		return err
	}
	if f.size, f.written = d.pending.version.Length(), d.pending.written; d.put {
		d.watchPut(f, putPatience)
	}
	return err
}

// FlushLater follows a close of a put that may have been a kill. Nothing is stored
// until Opener.Failure can tell, and readers wait for that.
func (h *Handle) FlushLater() error {
	d, n := h.draft, h.node
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.awaitsFlush() {
		return d.failure
	}
	f := d.beginFlush()
	defer f.answered.Store(true)
	if d.pending != nil {
		return d.withdraw()
	}
	d.claim.Flush = f.id
	if _, err := n.master.Withdraw(n.tasks.Context(), d.claim); err != nil {
		return err
	}
	// Any change of the entry revokes it from the nodes that would not ask again.
	_, err := n.master.Change(n.tasks.Context(), catalog.Op{SetAttr: &catalog.SetAttr{Ino: d.file}})
	return block.IgnoreNotFound(err)
}

// IsCheapToFlush reports whether storing the draft costs less than finding out
// whether it is still open: it is small, and this is its opener's first close.
func (h *Handle) IsCheapToFlush() bool {
	d := h.draft
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.isSmallAtFirstClose(d.extentOrBase())
}

// isSmallAtFirstClose needs d.mu. An opener's first close is nearly always the last,
// unless the draft is empty, as at a shell's redirection.
func (d *draft) isSmallAtFirstClose(extent Extent) bool {
	return d.closes == onceByOpener && !d.amends && !d.mustSync() && extent.Size > 0 && extent.Size <= peer.SmallCopy
}

// awaitsFlush reports whether the draft has something for a close to store, and no
// writer that is sure to go on. It needs d.mu.
func (d *draft) awaitsFlush() bool {
	for writer := range d.writers {
		if !writer.closing {
			return false
		}
	}
	return !d.held && d.failure == nil && d.copy.Load() != nil && !d.orphan
}

// prepareAhead replicates the draft before it asks whether that is still open. It
// leaves nothing pending if it is, or if a writer has added more, and let go, between
// the checksums and the answer. It needs d.mu.
func (d *draft) prepareAhead(as Extent, surelyOpen func() bool) (open bool, err error) {
	err = d.prepareUnless(func() bool { return surelyOpen() || d.extentOrBase() != as })
	return surelyOpen(), err
}

// storesAhead reports whether to replicate the draft, as it now is, while its close
// is still being judged.
func (d *draft) storesAhead() (Extent, bool) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if !d.put || len(d.transfers) == 0 || !d.level.Disk() {
		return Extent{}, false
	}
	extent, _ := d.extent()
	return extent, d.isSmallAtFirstClose(extent) && !d.copy.Load().WouldEvict()
}

// Changed reports whether the handle writes a draft that has something to publish.
func (h *Handle) Changed() bool { return h.access.Write && h.draft.copy.Load() != nil }

// BeganEmpty reports whether the handle's draft has only what its writers have put there.
func (h *Handle) BeganEmpty() bool { return h.draft.entry.Load().Version.Length() == 0 }

// FlushedEarly reports whether a flush of the draft has proved not to be the last.
func (h *Handle) FlushedEarly() bool { return h.draft.flushedEarly.Load() }

// Failure says why the handle's draft cannot be published, if that is so.
func (h *Handle) Failure() error {
	h.draft.mu.RLock()
	defer h.draft.mu.RUnlock()
	return h.draft.failure
}

// Abort keeps a close from publishing the draft.
func (h *Handle) Abort(cause error) {
	d := h.draft
	d.mu.Lock()
	defer d.mu.Unlock()
	d.failure = cause
	d.goesOn()
	_ = d.withdraw() // or else its end does
	if d.isKept() && !d.synced.Load() {
		d.keepAfterClose() // now, since the node may stop before the draft ends
	}
}

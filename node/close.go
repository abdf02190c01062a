package node

import (
	"cmp"
	"errors"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

const (
	// A lent draft that is still mapped is polled, ever less often.
	firstUnmapPoll = 50 * time.Microsecond
	lastUnmapPoll  = 100 * time.Millisecond
)

var errAbandoned = block.ErrIO.Errorf("the write was abandoned")

// Discard is Close for a handle that never reached its user. Its draft is not
// published, unless it has other writers.
func (h *Handle) Discard() {
	if !h.access.Write {
		h.Close()
		return
	}
	d := h.draft
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.writers) == 1 && !d.deserted {
		d.failure = errAbandoned
	}
	d.removeWriter(h)
}

func (d *draft) leave(h *Handle) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !h.access.Write {
		if d.readers--; d.readers == 0 && d.ended {
			d.closeBase()
			if d.remains != nil {
				d.remains.Close()
			}
		}
		return
	}
	if len(d.writers) == 1 && d.stillMapped() {
		d.node.tasks.Go(func() { d.leaveOnceUnmapped(h) })
		return
	}
	d.removeWriter(h)
}

func (d *draft) stillMapped() bool {
	return !d.ended && d.lent.Load() && d.mappable.Load() && d.copy.Load().Mapped()
}

// leaveOnceUnmapped keeps the draft open while a shared mapping can change it.
// Usually there is none, and the kernel is just about to let go of the file.
func (d *draft) leaveOnceUnmapped(h *Handle) {
	for poll := firstUnmapPoll; d.node.tasks.Context().Err() == nil; poll = min(2*poll, lastUnmapPoll) {
		time.Sleep(poll)
		d.mu.Lock()
		done := len(d.writers) > 1 || !d.stillMapped()
		if done {
			d.removeWriter(h)
		}
		d.mu.Unlock()
		if done {
			return
		}
	}
}

// removeWriter publishes the draft after its last writer. It needs d.mu.
func (d *draft) removeWriter(h *Handle) {
	defer h.opener.Close()
	delete(d.writers, h)
	var err error
	switch {
	case d.ended: // the node is stopping
	case len(d.writers) > 0:
		d.deserted, err = true, d.checkpointAppends(h)
	default:
		err = d.prepareLast(h)
		d.end()
	}
	if err != nil {
		d.node.log.Error("cannot publish a block after its close had returned", "block", d.entry.Load().Name, "error", err)
	}
}

// prepareLast makes the draft's final bytes pending, unless a flush has, or they
// are not to be published. It needs d.mu.
func (d *draft) prepareLast(last *Handle) error {
	if d.copy.Load() == nil || d.failure != nil || d.held {
		return nil
	}
	asFlushed := d.isAsFlushed()
	if d.put {
		// If its flush has been withdrawn, a mapping may have kept it open ever since.
		d.failure = last.opener.Failure(asFlushed && (d.pending != nil || !d.mappable.Load()))
	}
	if !asFlushed {
		d.failure = cmp.Or(d.failure, d.withdraw())
	}
	if d.pending != nil || d.failure != nil || d.orphan || d.refused.Load() {
		return nil
	}
	return d.prepare()
}

// isAsFlushed reports whether the draft has the bytes that its last flush stored.
// A mapping can change them afterwards, and so can a descriptor of io_uring's,
// whose close sends no flush. It needs d.mu.
func (d *draft) isAsFlushed() bool {
	f := d.flush.Load()
	switch {
	case f == nil:
		return false
	case !d.lent.Load():
		return d.pending != nil || f.written != nil // any change would have withdrawn it
	case d.pending != nil && !d.mappable.Load() && !f.followed.Load():
		if extent := d.extentOrBase(); extent.Size == f.size && extent.Modified == d.pending.modified {
			return true
		}
	}
	return f.written != nil && d.hasBytes(f.size, f.written)
}

// end publishes the pending version, or else discards the draft. It needs d.mu.
func (d *draft) end() {
	n := d.node
	d.ended = true
	d.conclude()
	if d.readers > 0 && d.copy.Load() != nil {
		d.leaveRemains()
	} else {
		d.closeBase()
	}
	d.dropCopy()
	if d.remains != nil {
		d.remains.Lendable() // its readers may have it from the kernel, so it must not grow
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.drafts[d.file] == d {
		delete(n.drafts, d.file)
	}
}

// conclude ends the draft's claim, and publishes its pending version if it has one.
// An ordinary file's bytes are otherwise left for recovery. It needs d.mu.
func (d *draft) conclude() {
	n, p := d.node, d.pending
	publishes := p != nil && d.failure == nil
	if publishes {
		d.countWrite(p.version)
	}
	d.releaseClaim(publishes)
	d.cancelTransfers()
	if d.releveled && !publishes {
		set := catalog.SetLevel{Ino: d.file, Level: d.level, UnlessOwn: !d.ownLevel}
		n.tasks.Go(func() {
			if err := block.IgnoreNotFound(n.conform(n.tasks.Context(), set)); err != nil {
				n.log.Warn("a block is not stored at its level", "block", d.entry.Load().Name, "error", err)
			}
		})
	}
	if d.durable {
		n.syncedDrafts.Add(-1)
	}
	if d.isKept() && !errors.Is(d.failure, errAbandoned) && (!publishes || p.inDoubt || d.unsynced) {
		d.keepAfterClose()
	}
}

// dropCopy follows conclude. It needs d.mu.
func (d *draft) dropCopy() {
	copied := d.copy.Load()
	if p := d.pending; p != nil && p.sealed != copied {
		p.sealed.Close()
	}
	d.node.publishes.Add(1)
	d.copy.Store(nil)
	if d.pending = nil; copied != nil {
		copied.Close()
	}
	d.synced.Store(false)
	d.replaceFlush(nil)
}

func (d *draft) leaveRemains() {
	extent := d.extentOrBase()
	d.entry.Store(withVersion(d.entry.Load(), block.Version{ID: block.VersionID(d.id), Size: extent.Size}, extent.Modified))
	var err error
	if d.remains, err = d.copy.Load().Reader(); err != nil {
		d.node.log.Warn("cannot keep a finished draft for its readers", "error", err)
	}
}

// countWrite hears that a draft is published. It needs d.mu.
func (d *draft) countWrite(v block.Version) {
	switch {
	case d.sameBytes:
	case d.amends:
		d.node.counters.AddWritten(max(v.Length()-d.entry.Load().Version.Length(), 0))
	default:
		d.node.counters.AddWritten(v.Length())
	}
}

package write

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/master/proto"
)

// Between a flush and the release that may follow it, nobody may be given the file's old
// bytes if that close was the last, and nobody may be kept waiting if it was not. No timer
// can tell which it was. So whoever wants the file then has the node ask the kernel.

const (
	// releaseGrace is how long a pending version is given to be released before it is
	// withdrawn for another node's. That only saves storing it twice.
	releaseGrace = 20 * time.Millisecond
	// pendingPutTimeout is how long a put that is still open stays pending. If its node
	// died meanwhile, the master would publish it as it was at that close.
	pendingPutTimeout = 100 * time.Millisecond
	// longestPutDelay is the most that the delay grows to while the put's closer seems to be in its close.
	longestPutDelay = time.Second
	// A checkpoint waits for the release that may follow a flush: for closeGrace after its answer, and
	// for up to longestClose if its closer seems to be in its close.
	closeGrace, longestClose, closePoll = 100 * time.Millisecond, 2 * time.Second, 5 * time.Millisecond
	// publishTimeout bounds the master's wait for a closed draft to be published.
	publishTimeout = 250 * time.Millisecond
)

// ErrNoDraft says that a file has no draft on this node that the caller could use.
var ErrNoDraft = errors.New("the file has no open draft")

// wasLastClose asks the kernel whether any program still has the draft open.
func (d *Draft) wasLastClose(f *flush) bool {
	stillOpen := func(w *Writer) bool { return !w.passthrough.Load() && !w.evidence.Released() }
	return f.answered.Load() && !f.followed.Load() && !slices.ContainsFunc(f.writers, stillOpen) && !d.kernelCanWrite()
}

// ifStillOpen calls use with d.mu held, or fails with ErrNoDraft if the draft has ended.
// If the draft's last close has returned, it waits for the draft to end: what was closed
// must be published before anyone opens the file again.
func (d *Draft) ifStillOpen(ctx context.Context, use func() error) error {
	for notLast := (*flush)(nil); ; {
		undecided, err := d.unlessFlushed(notLast, use)
		switch {
		case undecided == nil:
			return err
		case !d.wasLastClose(undecided):
			notLast = undecided
		default:
			if err := task.Await(ctx, undecided.resolved); err != nil {
				return err
			}
		}
	}
}

// unlessFlushed is ifStillOpen, but returns any flush other than one that is known not to be the last.
func (d *Draft) unlessFlushed(notLast *flush, use func() error) (undecided *flush, _ error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if f := d.flushes.last(); f != nil && f != notLast {
		return f, nil
	}
	if d.state.get() == ended {
		return nil, ErrNoDraft
	}
	return nil, use()
}

// CloseState answers the master, which has met a pending version of this node's.
func (s *Drafts) CloseState(query proto.CloseQuery) (proto.CloseState, error) {
	d := s.table.get(query.File)
	if d == nil {
		return proto.Resolved, nil
	}
	switch f := d.flushes.last(); {
	case f == nil:
		return proto.Resolved, nil
	case d.wasLastClose(f):
		if !f.resolvedWithin(publishTimeout) {
			return 0, block.ErrBusy.Errorf("the file has been closed, and is still being published")
		}
		return proto.Resolved, nil
	case query.Withdraw:
		if f.resolvedWithin(releaseGrace) {
			return proto.Resolved, nil
		}
		return proto.StillOpen, d.withdrawFlush(f)
	case f.followed.Load() || d.hasGrownSince(f):
		// This lets other nodes cache the file again. If it fails, the next query retries.
		s.tasks.Go(func() { _ = d.withdrawFlush(f) })
	}
	return proto.StillOpen, nil
}

// hasGrownSince finds the writes that the kernel serves. Only a descriptor can
// make a file grow, and its close is yet to come.
func (d *Draft) hasGrownSince(f *flush) bool {
	extent, ok := d.changedExtent()
	return ok && f.answered.Load() && extent.Size > f.size
}

// withdrawFlush takes back the version of a flush that was not the last.
func (d *Draft) withdrawFlush(f *flush) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.flushes.last() != f {
		return nil
	}
	if d.hasGrownSince(f) {
		d.flushes.expectAnother(d.pending != nil)
	}
	return d.withdraw()
}

// withdrawIfStillOpen withdraws a put's pending version if the put is still open after a delay.
// While it cannot tell, it tries again after ever longer delays.
func (d *Draft) withdrawIfStillOpen(f *flush, delay time.Duration) {
	f.timer.Store(time.AfterFunc(delay, func() {
		if d.flushes.last() != f || d.publisher.Life.Err() != nil {
			return
		}
		// This is asked first, since a closer lets go of the file before its close or its exit is over.
		if !f.closerMayHoldFile(delay < longestPutDelay) {
			if d.wasLastClose(f) {
				return
			}
			if err := d.withdrawFlush(f); err == nil {
				return
			}
		}
		d.withdrawIfStillOpen(f, min(2*delay, longestPutDelay))
	}))
}

// awaitCloser returns once a flush, which may be nil, can be tested for being the last: its close is
// over, or is sure not to have been. A checkpoint withdraws the flush's version, and so must come after this.
func (d *Draft) awaitCloser(f *flush) {
	for f != nil && !f.followed.Load() && !d.hasGrownSince(f) && d.publisher.Life.Err() == nil {
		if f.answered.Load() {
			if waited := time.Since(f.answeredAt); waited >= closeGrace && !f.closerMayHoldFile(waited < longestClose) {
				return
			}
		}
		if f.resolvedWithin(closePoll) {
			return
		}
	}
}

// closerMayHoldFile reports whether the file may be open only because its close is not over.
// To withdraw the version then would let that close return with nothing pending, and a crash
// would lose the version. A busy process looks like one that is still in its close, so a caller
// that has waited long enough passes false, and that no longer counts.
func (f *flush) closerMayHoldFile(patient bool) bool {
	return !f.answered.Load() || slices.ContainsFunc(f.writers, func(w *Writer) bool {
		return w.evidence.Exiting() || patient && w.evidence.MayBeInClose()
	})
}

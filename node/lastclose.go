package node

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/master"
)

// The kernel reports every close of a descriptor (a flush), and says which was the
// last only after that close has returned (a release). In between, nobody may be
// given the file's old bytes if the close was the last, and nobody may be kept
// waiting if it was not. So whoever wants the file then has the node ask the kernel.

const (
	// releasePatience is how long a pending version is given to be released before it
	// is taken back for another node's. That only saves storing it twice.
	releasePatience = 20 * time.Millisecond
	// putPatience is how long a put that is still open stays pending. If its node died
	// meanwhile, the master would publish it as it was at that close.
	putPatience = 100 * time.Millisecond
	// resolveTimeout bounds the master's wait for a closed draft to be published.
	resolveTimeout = 250 * time.Millisecond
)

// Opener is what the mount knows of the programs that have a handle open.
type Opener interface {
	// Released reports whether the kernel has let go of the handle, even if Close
	// is yet to be called.
	Released() bool
	// Exiting reports whether the process that closed it last is in mid-exit. The
	// kernel then flushes all its files before it releases any.
	Exiting() bool
	// Failure says why a put that has ended is not to be published, if it is not. It
	// is told whether the put ended with its last flush.
	Failure(asFlushed bool) error
	// Close comes when the handle has left its draft, which a mapping can put off.
	Close()
}

// inProcess is the Opener of a handle that the node's own process uses.
type inProcess struct{}

func (inProcess) Released() bool     { return false }
func (inProcess) Exiting() bool      { return false }
func (inProcess) Failure(bool) error { return nil }
func (inProcess) Close()             {}

// SetOpener must come before any other use of the handle.
func (h *Handle) SetOpener(o Opener) { h.opener = o }

// lastFlush is a close that may have been a draft's last. It can be examined
// without the draft's lock, since whoever holds that may be waiting for the master.
type lastFlush struct {
	id       uint64
	writers  []*Handle     // all that the draft had
	size     int64         // of the draft then; set before answered
	written  block.Sums    // its checksums, if it was read; likewise
	answered atomic.Bool   // until then its close cannot have returned
	followed atomic.Bool   // by a write or an open, so that another close will come
	resolved chan struct{} // closed when the draft has ended, or no longer needs it

	watch atomic.Pointer[time.Timer] // see watchPut
}

// beginFlush notes a close that may be the last. It needs d.mu.
func (d *draft) beginFlush() *lastFlush {
	f := &lastFlush{
		id: d.node.master.NewID(), writers: slices.Collect(maps.Keys(d.writers)),
		size: d.extentOrBase().Size, resolved: make(chan struct{}),
	}
	d.replaceFlush(f)
	return f
}

func (d *draft) replaceFlush(next *lastFlush) {
	if f := d.flush.Swap(next); f != nil {
		close(f.resolved)
		if watch := f.watch.Load(); watch != nil {
			watch.Stop()
		}
	}
}

// goesOn notes that another close is sure to come. The last flush is remembered
// for as long as its version is pending. It needs d.mu.
func (d *draft) goesOn() {
	if f := d.flush.Load(); f != nil && d.pending != nil {
		f.followed.Store(true)
	} else {
		d.replaceFlush(nil)
	}
}

// wasLast reports whether no program has the draft open any more.
func (d *draft) wasLast(f *lastFlush) bool {
	if !f.answered.Load() || f.followed.Load() {
		return false
	}
	for _, h := range f.writers {
		if !h.lent.Load() && !h.opener.Released() {
			return false
		}
	}
	copied := d.copy.Load()
	return copied == nil || !d.lent.Load() || !copied.Mapped()
}

// lockOpen takes d.mu once the draft has ended, or is known to be open: a last
// close that has returned must be published before anyone else opens the file.
func (d *draft) lockOpen(ctx context.Context) error {
	var open *lastFlush
	for {
		d.mu.Lock()
		f := d.flush.Load()
		if f == nil || f == open {
			return nil
		}
		d.mu.Unlock()
		if !d.wasLast(f) {
			open = f
		} else if err := task.Await(ctx, f.resolved); err != nil {
			return err
		}
	}
}

// CloseState implements master.Drafts.
func (n *Node) CloseState(query master.CloseQuery) (master.CloseState, error) {
	d := n.draftOf(query.File)
	if d == nil {
		return master.Resolved, nil
	}
	f := d.flush.Load()
	switch {
	case f == nil:
		return master.Resolved, nil
	case d.wasLast(f):
		if !f.resolvedWithin(resolveTimeout) {
			return 0, block.ErrBusy.Errorf("the file has been closed, and is still being published")
		}
		return master.Resolved, nil
	case query.Withdraw:
		if f.resolvedWithin(releasePatience) {
			return master.Resolved, nil
		}
		return master.StillOpen, d.withdrawFlush(f)
	case f.followed.Load() || d.hasGrownSince(f):
		n.tasks.Go(func() { _ = d.withdrawFlush(f) }) // lets others cache the file again; the next query retries
	}
	return master.StillOpen, nil
}

func (f *lastFlush) resolvedWithin(patience time.Duration) bool {
	select {
	case <-f.resolved:
		return true
	case <-time.After(patience):
		return false
	}
}

// hasGrownSince finds the writes that the kernel serves. Only a descriptor can
// make one, and its close is yet to come.
func (d *draft) hasGrownSince(f *lastFlush) bool {
	extent, changed := d.extent()
	return changed && f.answered.Load() && extent.Size > f.size
}

// withdrawFlush takes back the version of a flush that was not the last.
func (d *draft) withdrawFlush(f *lastFlush) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.flush.Load() != f {
		return nil
	}
	if d.hasGrownSince(f) {
		d.goesOn()
	}
	return d.withdraw()
}

// watchPut withdraws a put's pending version if the put proves to be open.
func (d *draft) watchPut(f *lastFlush, patience time.Duration) {
	f.watch.Store(time.AfterFunc(patience, func() {
		if d.flush.Load() != f || d.node.tasks.Context().Err() != nil {
			return
		}
		// Exiting is asked first, since a process releases its files before it is gone.
		if slices.ContainsFunc(f.writers, func(h *Handle) bool { return h.opener.Exiting() }) || !d.wasLast(f) && d.withdrawFlush(f) != nil {
			d.watchPut(f, min(2*patience, time.Second))
		}
	}))
}

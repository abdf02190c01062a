package write

import (
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/blockfs/blockfs/internal/block"
)

const (
	// stopTimeout bounds the wait for the master and the peers when a node stops.
	// What is not published by then is published at the next start.
	stopTimeout = 10 * time.Second
	stopPoll    = 50 * time.Millisecond
	// maxStopping is how many drafts are dealt with at once.
	maxStopping = 16
)

var errStopped = block.ErrIO.Errorf("the node has stopped")

// Stop publishes or syncs the ordinary files that are open when the node stops, and
// waits for that only while the node is registered with a master. A put that is open is
// abandoned. One that has been closed, and is pending, is published by the master.
func (s *Drafts) Stop(registered func() bool) {
	stopped := make(chan struct{})
	s.tasks.Go(func() {
		defer close(stopped)
		var stopping errgroup.Group
		stopping.SetLimit(maxStopping)
		for _, d := range s.table.all() {
			stopping.Go(func() error {
				d.stop(registered)
				return nil
			})
		}
		_ = stopping.Wait() // none of them fails
	})
	for deadline := time.Now().Add(stopTimeout); registered() && time.Now().Before(deadline); {
		select {
		case <-stopped:
			return
		case <-time.After(stopPoll):
		}
	}
}

func (d *Draft) stop(registered func() bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	content := d.content.Load()
	if content == nil {
		if registered() {
			d.presence.end(d.state.get())
		}
		return
	}
	defer content.StopReplicating()
	if d.kind == put && registered() {
		d.publishIfClosed()
	}
	if !d.isRecoverable() || d.failure != nil {
		return
	}

	// A file that the kernel goes on writing cannot become a version.
	d.options.stopping = true
	if !d.kernelCanWrite() && registered() && d.withdraw() == nil && d.prepare() == nil {
		d.end()
		d.fail(errStopped)
		return
	}
	d.fail(errStopped)
	if registered() {
		_ = d.sendCreate(d.publisher.Life) // if this fails, the next start makes the file
		_ = d.withdraw()                   // if this fails, the master publishes the draft as it was at an earlier close
	}
	if onDisk, err := content.SyncForRecovery(d.maySyncUnseen()); !onDisk || err != nil {
		d.publisher.Log.Error("a file is still open, and what was written to it may be lost", "block", d.base.entry().Name, "level", d.options.level, "error", err)
	}
}

// publishIfClosed is for a put whose last close has returned with no version pending, and whose
// release the unmount has cut off. It does what the release would have. Only passthrough can
// still show that no program has the file. It needs d.mu.
func (d *Draft) publishIfClosed() {
	f := d.flushes.last()
	if f == nil || d.pending != nil || !d.passthrough.Load() || d.kernelCanWrite() || !d.isAsFlushed() {
		return
	}
	d.finish(f.writers[0])
	d.fail(errStopped)
}

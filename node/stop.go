package node

import (
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/blockfs/blockfs/internal/block"
)

const (
	// stopPatience bounds the wait for the master and the peers when a node stops.
	// What is not published by then is published at the next start.
	stopPatience = 10 * time.Second
	stopPoll     = 50 * time.Millisecond
	// maxStopping is how many drafts are dealt with at once.
	maxStopping = 16
)

var errStopped = block.ErrIO.Errorf("the node has stopped")

// saveOpenFiles publishes or syncs the ordinary files that are open when the node stops. A
// put that has been closed, and is pending, is published by the master.
func (n *Node) saveOpenFiles() {
	saved := make(chan struct{})
	n.tasks.Go(func() {
		defer close(saved)
		var stopping errgroup.Group
		stopping.SetLimit(maxStopping)
		for _, d := range n.allDrafts() {
			stopping.Go(func() error {
				d.stop()
				return nil
			})
		}
		_ = stopping.Wait()
	})
	for deadline := time.Now().Add(stopPatience); n.master.Registered() && time.Now().Before(deadline); {
		select {
		case <-saved:
			return
		case <-time.After(stopPoll):
		}
	}
}

func (d *draft) stop() {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer d.cancelTransfers()
	if !d.isKept() || d.failure != nil {
		return
	}
	// The kernel goes on writing a file that it was lent, so that cannot become a version.
	if !d.lent.Load() || !d.copy.Load().Mapped() {
		d.makeDurable() // the machine may be about to lose its power
		if d.node.master.Registered() && d.withdraw() == nil && d.prepare() == nil {
			d.end()
			d.failure = errStopped
			return
		}
	}
	if d.failure = errStopped; d.node.master.Registered() {
		_ = d.withdraw() // or else the master publishes it, as it was at an earlier close
	}
	if onDisk, err := d.copy.Load().KeepSynced(d.provenance()); !onDisk || err != nil {
		d.node.log.Error("a file is still open, and what was written to it may be lost", "block", d.entry.Load().Name, "level", d.level, "error", err)
	}
}

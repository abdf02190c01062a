package node

import (
	"context"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/store"
)

// A checkpoint publishes a draft that is still open.

// copyShare keeps the repeated copying or reading of a draft to a tenth of the time.
const copyShare = 10

// checkpointBeforeRename serves programs that replace a file by write, fsync and
// rename, and only then close it. Other nodes would see neither the old bytes
// nor the new in between, so what was synced is published first.
func (n *Node) checkpointBeforeRename(ctx context.Context, rename catalog.Rename) error {
	if n.syncedDrafts.Load() == 0 {
		return nil
	}
	if _, err := n.master.Lookup(ctx, rename.To); err != nil || rename.NoReplace {
		return err
	}
	view, err := n.master.Lookup(ctx, rename.From)
	if err != nil || view.Version.ID != 0 {
		return err
	}
	d := n.draftOf(view.Ino)
	if d == nil || d.put {
		return nil
	}
	if err := d.lockOpen(ctx); err != nil {
		return err
	}
	defer d.mu.Unlock()
	if d.copy.Load() == nil || !d.durable {
		return nil
	}
	return d.publishCopy(ctx, view)
}

// publishCopy publishes the draft's bytes as they are now, and leaves the draft
// as it is. It needs d.mu.
func (d *draft) publishCopy(ctx context.Context, over master.View) error {
	if err := d.withdraw(); err != nil {
		return err
	}
	n, copied := d.node, d.copy.Load()
	version, err := n.republish(ctx, republication{over: over, synced: d.promised, create: func(spec store.Spec) (*store.Draft, error) {
		return n.store.Copy(copied.File(), spec)
	}})
	if version.ID != 0 {
		d.follow(version.ID)
	}
	return ignoreOvertaken(err)
}

// checkpointAppends follows the close of a writer whose draft others still have
// open. If those only append, they may overlap for ever, and what has been closed
// must not wait for that to end. It needs d.mu.
func (d *draft) checkpointAppends(closed *Handle) error {
	if !closed.wrote && !closed.lent.Load() {
		return nil
	}
	return d.checkpoint()
}

func (d *draft) checkpoint() error {
	if !d.isKept() || d.failure != nil {
		return nil
	}
	for h := range d.writers {
		if !h.access.Append {
			return nil
		}
	}
	if !d.lent.Load() {
		return d.publishAndRestart()
	}
	// The kernel goes on writing the file that it was lent, so only a copy can be published.
	began := time.Now()
	if began.Before(d.nextCopy) {
		if !d.copyDue {
			d.copyDue = true
			time.AfterFunc(d.nextCopy.Sub(began), func() { d.node.tasks.Go(d.checkpointLate) })
		}
		return nil
	}
	defer func() { d.nextCopy = began.Add(copyShare * time.Since(began)) }()
	view, err := d.node.master.Lookup(d.node.tasks.Context(), catalog.Self(d.file))
	if err != nil {
		return block.IgnoreNotFound(err)
	}
	return d.publishCopy(d.node.tasks.Context(), view)
}

func (d *draft) checkpointLate() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.copyDue = false
	if err := d.checkpoint(); err != nil {
		d.node.log.Warn("cannot publish what has been appended to an open file", "block", d.entry.Load().Name, "error", err)
	}
}

// publishAndRestart makes the draft an unchanged one, of the version that it has
// just become. That gives other nodes their turn at the file. It needs d.mu.
func (d *draft) publishAndRestart() error {
	if d.pending == nil {
		if err := d.prepare(); d.pending == nil {
			return err
		}
	}
	p := d.pending
	entry := withVersion(d.entry.Load(), p.version, p.modified)
	entry.Origin = p.version.ID
	opened, err := d.node.reader.OpenVersion(d.node.tasks.Context(), master.View{Entry: entry})
	if err != nil || p.inDoubt {
		opened.Close()
		return d.withdraw()
	}
	d.conclude()
	d.closeBase()
	d.base = opened
	d.entry.Store(entry)
	d.dropCopy()
	d.origin, d.terms, d.standing, d.unsynced = origin{base: d.base}, terms{level: d.level}, standing{}, false
	for h := range d.writers {
		h.wrote = false
	}
	return nil
}

package node

import (
	"context"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// SyncNames makes every change to the catalog so far survive a power cut.
func (n *Node) SyncNames(ctx context.Context) error { return n.master.Sync(ctx) }

// Sync makes the handle's content survive a power cut: a version on all its
// replicas, a draft on this node, and a put once it is closed.
func (h *Handle) Sync(ctx context.Context) error {
	var err error
	if h.version != nil {
		err = h.node.syncFile(ctx, h.version.Entry())
	} else {
		_, err = h.draft.sync(ctx)
	}
	if err != nil {
		return err
	}
	return h.node.SyncNames(ctx)
}

// SyncWrites is Sync for O_SYNC and O_DSYNC, which come with every write. It syncs
// the catalog only if the draft's bytes depend on that.
func (h *Handle) SyncWrites(ctx context.Context) error {
	marked, err := h.draft.sync(ctx)
	if marked && err == nil {
		err = h.node.SyncNames(ctx)
	}
	return err
}

// sync reports whether it has changed the catalog.
func (d *draft) sync(ctx context.Context) (bool, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.copy.Load() == nil {
		view, err := d.node.master.Lookup(ctx, catalog.Self(d.file))
		if err != nil {
			return false, block.IgnoreNotFound(err)
		}
		return !view.Synced, d.node.syncFile(ctx, view.Entry)
	}
	if err := d.withdraw(); err != nil {
		return false, err
	}
	d.promised = true
	if d.makeDurable(); !d.isKept() || d.failure != nil || !d.level.Disk() {
		return false, d.failure
	}
	if err := d.fillHollow(ctx); err != nil {
		return false, err
	}
	return d.keepSynced(ctx)
}

func (d *draft) makeDurable() {
	if !d.durable {
		d.durable = true
		d.node.syncedDrafts.Add(1)
	}
}

// syncFile syncs a file's version, and has every later one synced before it takes its place.
func (n *Node) syncFile(ctx context.Context, e *catalog.Entry) error {
	if err := n.peers.SyncVersion(ctx, e.Version); err != nil || e.Synced || !e.Version.Level.Disk() {
		return err
	}
	_, err := n.master.Change(ctx, catalog.Op{MarkSynced: &catalog.MarkSynced{File: e.Ino, Version: e.Version.ID}})
	return block.IgnoreNotFound(err)
}

// syncBeforeRename keeps a block that is not synced from taking the place of one that is.
func (n *Node) syncBeforeRename(ctx context.Context, rename catalog.Rename) error {
	replaced, err := n.master.Lookup(ctx, rename.To)
	if err != nil || !replaced.Synced || rename.NoReplace || rename.Exchange {
		return err
	}
	moved, err := n.master.Lookup(ctx, rename.From)
	if err != nil || moved.Synced {
		return err
	}
	return n.syncFile(ctx, moved.Entry)
}

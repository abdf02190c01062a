package node

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/store"
)

// An ordinary file's draft is kept from its first change: the store can find it
// again after a stop or a crash, and recovery.go then publishes it.

// provenance needs d.mu.
func (d *draft) provenance() store.Provenance {
	return store.Provenance{
		File: d.file, Base: d.replaces, Version: d.claim.Version, Missing: d.hollow,
		// Whatever is left of a draft can replace a file with no bytes, so that needs no mark.
		Mapped: d.lent.Load() && d.mappable.Load() && d.entry.Load().Version.Size > 0,
	}
}

// isKept is false for a put, and for the node's own drafts, which copy bytes that
// are elsewhere. It needs d.mu.
func (d *draft) isKept() bool {
	return !d.put && !d.orphan && d.onlyOver == nil && d.copy.Load() != nil
}

// keep follows each change of the draft's provenance. A failure does not fail the
// write, since a file on a full disk must still be able to shrink. It needs d.mu.
func (d *draft) keep() {
	if !d.isKept() || !d.level.Disk() {
		return
	}
	if err := d.copy.Load().Keep(d.provenance()); err != nil {
		d.node.log.Warn("an open file would not outlive a crash of this node", "block", d.entry.Load().Name, "error", err)
	}
}

// keepSynced makes the draft's bytes survive a power cut, and has other nodes
// refuse the older ones while this node is away. It reports whether that
// changed the catalog. It needs d.mu.
func (d *draft) keepSynced(ctx context.Context) (marked bool, _ error) {
	n := d.node
	view, err := n.master.Lookup(ctx, catalog.Self(d.file))
	if err != nil {
		return false, block.IgnoreNotFound(err)
	}
	if !d.amends { // a rewrite comes after all that has been closed so far
		d.replaces = view.Origin
	}
	if onDisk, err := d.copy.Load().KeepSynced(d.provenance()); !onDisk || err != nil {
		return false, err
	}
	if d.synced.Store(true); view.SyncedDraft == n.self.ID {
		return false, nil
	}
	_, err = n.master.Change(ctx, catalog.Op{MarkDraft: &catalog.MarkDraft{File: d.file, Node: n.self.ID}})
	return true, block.IgnoreNotFound(err)
}

// keepAfterClose leaves a draft that has not been published to recovery. But what
// was written under a lock that has been lost is set aside, unless it has been synced:
// the lock's next holder may have gone by the file without it. It needs d.mu.
func (d *draft) keepAfterClose() {
	kept, ok := d.copy.Load().KeepAfterClose()
	if ok && !kept.Synced && errors.Is(d.failure, master.ErrLockLost) {
		if err := d.node.setAside(kept, d.entry.Load().Name, "its writer's lock was lost"); err != nil {
			d.node.log.Error("cannot set a draft aside", "error", err)
		}
	}
}

func (n *Node) setAside(kept store.Kept, name, reason string) error {
	path, err := n.store.SetKeptAside(kept)
	if err == nil {
		n.log.Warn("what was written to an open file is set aside: "+reason, "block", name, "ino", kept.File, "path", path, "from_offset", kept.Missing)
	}
	return err
}

// SyncState implements master.Drafts.
func (n *Node) SyncState(file block.Ino) (master.SyncState, error) {
	// The draft comes first, since one that ends is listed as kept before it goes.
	if d := n.draftOf(file); d != nil && d.synced.Load() {
		// A lock on one file can stand for others, as SQLite's does for its WAL. Once that
		// is lost, or freed after a failed close, nothing keeps others from the older bytes.
		if d.refused.Load() || n.master.MayHaveLostLocks() {
			return master.DraftUnpublished, nil
		}
		return master.DraftOpen, nil
	}
	if n.store.MayKeep(file) {
		return master.DraftUnpublished, nil
	}
	return master.DraftGone, nil
}

// draftAt returns this node's draft of the file at a name, if the name is cached.
func (n *Node) draftAt(key catalog.Key) *draft {
	if view, ok := n.master.Peek(key); ok {
		return n.draftOf(view.Ino)
	}
	return nil
}

// noteRemoval follows a change that may have removed a draft's file, as programs
// do with their temporary files. Nothing of that is to be recovered.
func (d *draft) noteRemoval() {
	if d == nil {
		return
	}
	d.node.tasks.Go(func() { // a removal does not wait for a writer
		if _, err := d.node.master.Lookup(d.node.tasks.Context(), catalog.Self(d.file)); !errors.Is(err, block.ErrNotFound) {
			return
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		if copied := d.copy.Load(); copied != nil {
			d.orphan = true
			copied.Unkeep()
		}
	})
}

func (n *Node) allDrafts() []*draft {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Collect(maps.Values(n.drafts))
}

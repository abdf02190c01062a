package write

import (
	"cmp"
	"context"
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/publish"
	"github.com/blockfs/blockfs/node/recovery"
)

// An ordinary file's draft is linked for recovery from its first change, so that it outlives a
// stop or crash of its node. At a level with several replicas, an fsync is a durable checkpoint.
// With one replica that could cost the file's size, and would make the bytes no safer. So the draft
// is only synced, and the catalog marks its file. Other nodes then have this one publish the draft
// when they open the file, and refuse the older bytes while it is away.

// isRecoverable reports whether the draft has bytes that must not be lost. It needs d.mu.
func (d *Draft) isRecoverable() bool {
	return d.kind == ordinary && !d.claim.Orphaned() && d.content.Load() != nil
}

// linkForRecovery needs d.mu.
func (d *Draft) linkForRecovery() {
	if d.isRecoverable() && d.options.level.Disk() {
		d.content.Load().LinkForRecovery(d.maySyncUnseen())
	}
}

// maySyncUnseen reports whether a program could msync the draft without the node's knowledge,
// where that matters: whatever is left of a draft can replace a file with no bytes.
func (d *Draft) maySyncUnseen() bool {
	return d.passthrough.Load() && d.mappable.Load() && d.base.entry().Version.Size > 0
}

// leaveForRecovery hands over a draft that has not been published. But what was written
// under a lock that has been lost is set aside, unless it has been synced: the lock's next
// holder may have relied on the file as it is. It needs d.mu.
func (d *Draft) leaveForRecovery() {
	kept, ok := d.content.Load().Copy().KeepAfterClose()
	if ok && !kept.Synced && errors.Is(d.failure, proto.ErrLockLost) {
		if err := recovery.SetAside(d.publisher.Store, d.publisher.Log, kept, d.base.entry().Name, "its writer's lock was lost"); err != nil {
			d.publisher.Log.Error("cannot set a draft aside", "error", err)
		}
	}
}

// Sync makes the draft's bytes survive a power cut: an ordinary file's at once, on as many
// nodes as its level asks, and a put's when it is closed. It reports whether that depends on a
// change to the catalog, which the caller must then sync.
func (d *Draft) Sync(ctx context.Context) (catalogChanged bool, err error) {
	err = d.withTurn(ctx, func() error {
		catalogChanged, err = d.trySync(ctx)
		return err
	})
	return catalogChanged, err
}

func (d *Draft) trySync(ctx context.Context) (catalogChanged bool, _ error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	content := d.content.Load()
	if content == nil {
		return d.syncPublished(ctx)
	}
	if err := cmp.Or(d.withdraw(), d.sendCreate(ctx)); err != nil {
		return false, err
	}
	if !d.options.fsynced {
		d.options.fsynced = true
		d.table.fsynced.Add(1)
	}
	switch {
	case !d.isRecoverable() || d.failure != nil:
		return false, d.failure
	case d.options.level.Replicas() > 1:
		return false, d.live.checkpoint(checkpoint{})
	case d.writers.style() == rewrote: // other nodes need no longer see the old bytes
		d.writers.limitStyle(grew)
		d.live.noteWrite()
	}
	return d.syncContent(ctx, content)
}

// syncPublished syncs the version of a draft that is unchanged. If that has the draft's own appends,
// it takes the file's turn, or another node's next version could carry them on unsynced. It needs d.mu.
func (d *Draft) syncPublished(ctx context.Context) (catalogChanged bool, _ error) {
	view, err := d.publisher.Master.Names.Lookup(ctx, catalog.Self(d.file))
	if err == nil && d.presence.idle.Held() && !view.Synced && view.OnDisk() {
		turn := d.publisher.NewClaim(d.file)
		defer turn.Release()
		view, err = turn.Take(ctx, publish.TryExclusive)
	}
	if err != nil {
		return false, block.IgnoreNotFound(err)
	}
	return !view.Synced, d.publisher.SyncFile(ctx, view.Entry)
}

// syncContent needs d.mu.
func (d *Draft) syncContent(ctx context.Context, content *publish.Content) (catalogChanged bool, _ error) {
	if err := content.FetchPrefix(ctx); err != nil {
		return false, err
	}
	view, err := d.publisher.Master.Names.Lookup(ctx, catalog.Self(d.file))
	if err != nil {
		return false, block.IgnoreNotFound(err)
	}
	if !d.claim.IsExclusive() { // a rewrite comes after all that has been closed so far
		content.RecoverOver(view.BytesID)
	}
	if d.options.level.Disk() {
		if _, err := content.SyncForRecovery(d.maySyncUnseen()); err != nil {
			return false, err
		}
	}
	d.syncedHere.Store(true)
	if view.SyncedDraft == d.publisher.Self {
		return false, nil
	}
	_, err = d.publisher.Master.Names.Change(ctx, catalog.Op{MarkDraft: &catalog.MarkDraft{File: d.file, Node: d.publisher.Self}})
	return true, block.IgnoreNotFound(err)
}

// checkNotOvertaken fails with ErrNoDraft if the draft lacks what another node has synced since
// it began, as when that took the turn while this one was cut off. It needs d.mu.
func (d *Draft) checkNotOvertaken(ctx context.Context) error {
	content := d.content.Load()
	if content == nil || !d.claim.IsExclusive() || d.pending != nil { // a lookup could wait for that version
		return nil
	}
	view, err := d.publisher.Master.Names.Lookup(ctx, catalog.Self(d.file))
	if err == nil && view.Synced && view.BytesID != content.Replaces() {
		return ErrNoDraft
	}
	return block.IgnoreNotFound(err)
}

// HasSyncedDraft reports whether a file is open here, with synced bytes that are not published.
func (s *Drafts) HasSyncedDraft(file block.Ino) bool {
	d := s.table.get(file)
	return d != nil && d.syncedHere.Load()
}

// SyncState answers the master, which has met a file that is marked with this node.
func (s *Drafts) SyncState(file block.Ino) (proto.SyncState, error) {
	// The draft comes first, since one that ends is left for recovery before it is unlisted.
	if d := s.table.get(file); d != nil && d.syncedHere.Load() {
		// A lock on one file can stand for others, as SQLite's does for its WAL. Once that
		// is lost, or freed after a failed close, nothing else keeps others from the older bytes.
		if state := d.state.get(); state == closeFailed || state == failed || state == ended || s.publisher.Master.Locks.MayHaveLost() {
			return proto.DraftUnpublished, nil
		}
		return proto.DraftOpen, nil
	}
	if s.publisher.Store.MayHaveKeptDraft(file) {
		return proto.DraftUnpublished, nil
	}
	return proto.DraftGone, nil
}

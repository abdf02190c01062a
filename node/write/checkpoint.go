package write

import (
	"cmp"
	"context"
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/publish"
	"github.com/blockfs/blockfs/node/read"
	"github.com/blockfs/blockfs/node/vfs"
)

// checkpoint is the publishing of a draft that is still open. live.go decides when there is
// one. Afterwards the draft is in one of three states:
//
//   - If it gives up its claim, it is unchanged, and its next write starts from the file's latest version.
//   - If the version is a copy, the draft keeps its claim and its content.
//   - Otherwise it keeps its claim, and has new content that extends the version.
//
// Its methods need Draft.mu.
type checkpoint struct {
	draft    *Draft
	release  bool // the draft gives up its claim, unless the version is short of replicas
	yield    bool // it does so even then, since another node is waiting
	atClose  bool // the version need be no more durable than any close makes it
	onlyOver *block.VersionID
}

// run can report both a version and an error, as publish.Pending.Err describes.
func (c checkpoint) run() (published bool, _ error) {
	d := c.draft
	if err := c.clearTheWay(); err != nil {
		return false, block.IgnoreNotFound(err)
	}
	if err := d.prepareWith(c.options()); d.pending == nil {
		return false, err
	} else if d.pending.Status != publish.Committed {
		return false, errors.Join(err, d.withdraw())
	}
	d.presence.inCatalog = true
	shortfall := d.pending.Err
	entry := vfs.WithVersion(d.base.entry(), d.pending.Version, d.pending.Modified)
	entry.BytesID, d.base.own = entry.Version.ID, entry.Version.ID
	// A draft that keeps its claim is published again at its close, which then reports a shortfall.
	release := c.yield || c.release && shortfall == nil
	if d.pending.IsCopy() && !release {
		c.keepContent(entry)
		return true, shortfall
	}
	base, err := d.publisher.Versions.OpenVersion(d.publisher.Life, proto.View{Entry: entry})
	if err != nil {
		return false, errors.Join(err, d.withdraw())
	}
	c.restart(base, release)
	return true, shortfall
}

// clearTheWay does what must come before the version is pending.
func (c checkpoint) clearTheWay() error {
	d, life := c.draft, c.draft.publisher.Life
	if err := d.withdraw(); err != nil { // that version says that the file is closed
		return err
	}
	if err := cmp.Or(d.sendCreate(life), d.publisher.Master.Locks.Check(life, d.file)); err != nil {
		return err
	}
	if c.release {
		return d.presence.hold()
	}
	return nil
}

func (c checkpoint) options() publish.Options {
	d := c.draft
	opts := d.publishOptions()
	// The writer builds on this version and is not told of it, so no power cut to the masters may undo it.
	opts.Checkpoint, opts.OnlyOver, opts.SyncCatalog = true, c.onlyOver, !c.atClose
	opts.Durable = opts.Durable || d.passthrough.Load() && d.mappable.Load() // it may have bytes from before an msync
	return opts
}

// keepContent publishes a version that is a copy of the content.
func (c checkpoint) keepContent(entry *catalog.Entry) {
	d := c.draft
	d.publisher.PublishAndRenew(&d.claim, d.pending, d.target())
	d.pending.Close()
	d.pending = nil
	d.state.on(withdrawn)
	d.base.setEntry(entry)
	d.content.Load().ContinueAfter(entry.Version, &d.claim)
	d.linkForRecovery()
	d.syncedHere.Store(false)
	c.noteKept()
}

// restart publishes a version that is in the content's own file, and starts the draft again from it.
func (c checkpoint) restart(base *read.Version, release bool) {
	d := c.draft
	if release {
		d.publisher.Publish(&d.claim, d.pending)
	} else {
		d.claim.ResolveFlush()
		d.publisher.PublishAndRenew(&d.claim, d.pending, d.target())
	}
	d.base.set(base)
	d.takeContent().Close()
	d.state.on(restarted)
	if !release && d.extendBase() == nil {
		c.noteKept()
		return
	}

	d.claim.Release()
	d.table.noteEnd(d.options)
	d.claim, d.options = d.publisher.NewClaim(d.file), options{level: d.options.level}
	for w := range d.writers.open {
		if w.style == grew { // its next write is at this end, where another node may append first
			w.soughtEnd.Store(new(base.Entry().Version.Length()))
		}
		w.style, w.wrote = untouched, false
	}
}

// noteKept follows a checkpoint after which the draft has its claim.
func (c checkpoint) noteKept() {
	d := c.draft
	d.options.levelChanged, d.options.skipIfEmpty = false, false
	d.writers.limitStyle(grew)
	for w := range d.writers.open {
		w.wrote = false
	}
}

// CheckpointBeforeRename serves programs that replace a file by write, fsync and
// rename, and only then close it. Other nodes would see neither the old bytes nor the
// new in between, so what has been synced is published first, if the fsync has left that.
func (s *Drafts) CheckpointBeforeRename(ctx context.Context, rename catalog.Rename) error {
	if s.table.fsynced.Load() == 0 || rename.NoReplace {
		return nil
	}
	names := s.publisher.Master.Names
	if _, err := names.Lookup(ctx, rename.To); err != nil {
		return block.IgnoreNotFound(err)
	}
	view, err := names.Lookup(ctx, rename.From)
	if err != nil || view.SyncedDraft != s.publisher.Self {
		return block.IgnoreNotFound(err)
	}
	d := s.table.get(view.Ino)
	if d == nil || d.kind != ordinary {
		return nil
	}
	return ignoreNoDraft(d.ifStillOpen(ctx, func() error {
		if !d.syncedHere.Load() || d.failure != nil {
			return d.failure
		}
		return d.live.checkpoint(checkpoint{})
	}))
}

func ignoreNoDraft(err error) error {
	if errors.Is(err, ErrNoDraft) {
		return nil
	}
	return err
}

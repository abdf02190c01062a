package write

import (
	"context"
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/publish"
)

// The methods here need d.mu.

func noCheck() error { return nil }

// edit changes the draft, giving it content first if it has none. The check may refuse that
// first change, once the draft has the file's turn and its latest version.
func (d *Draft) edit(ctx context.Context, e publish.Edit, check func() error) error {
	if d.failure != nil {
		return d.failure
	}
	d.flushes.expectAnother(d.pending != nil)
	err := d.withdraw()
	if err != nil {
		return err
	}
	switch {
	case d.content.Load() != nil:
		d.state.on(written)
		if !d.content.Load().IsLinked() { // it is as a checkpoint left it
			defer d.linkForRecovery()
		}
	case e.Empties():
		err = d.startEmpty(ctx)
	default:
		err = d.startFromBase(ctx, e, check)
		defer d.linkForRecovery() // after the edit, which may move the content to a file of its own
	}
	if err == nil {
		err = d.content.Load().Edit(ctx, e)
		d.live.noteWrite()
	}
	if kind := block.KindOf(err); err != nil && d.isAllOrNothing() && (kind == block.ErrNoSpace || kind == block.ErrIO) {
		d.fail(err)
	}
	return err
}

// startEmpty begins a rewrite, which waits for no other node.
func (d *Draft) startEmpty(ctx context.Context) error {
	if err := d.ensureClaim(ctx, publish.Shared); err != nil {
		return err
	}
	content, err := d.publisher.NewContent(&d.claim, d.target())
	if err != nil {
		return d.abandonStart(err)
	}
	if d.deferred.Load() != nil {
		content.RecoverAs(d.base.entry())
	}
	d.start(content)
	d.linkForRecovery()
	d.live.noteWrite()
	return nil
}

// startFromBase begins an append or an edit in place, from the file's latest bytes. It
// fails with block.ErrLocked while another node has the file's turn.
func (d *Draft) startFromBase(ctx context.Context, next publish.Edit, check func() error) error {
	if err := d.ensureClaim(ctx, publish.TryExclusive); err != nil {
		return err
	}
	if err := block.IgnoreNotFound(d.base.refresh(ctx, true)); err != nil {
		return d.abandonStart(err)
	}
	if !d.base.isOpen() { // the file has been removed and was never open for reading, so only its size can show
		if err := d.startEmpty(ctx); err != nil {
			return err
		}
		return d.content.Load().Copy().Truncate(d.base.entry().Version.Size)
	}
	if err := check(); err != nil {
		return d.abandonStart(err)
	}
	d.base.keepToOpenVersion()
	if !d.claim.Orphaned() {
		d.claim.RequireBase(d.base.entry().Version.ID)
	}
	content, err := d.publisher.ContentFrom(ctx, &d.claim, d.target(), d.base.version, next)
	if err != nil {
		return d.abandonStart(err)
	}
	d.start(content)
	return nil
}

// extendBase gives the draft the bytes and the time of its own checkpoint, whose claim it has kept.
func (d *Draft) extendBase() error {
	content, err := d.publisher.ContentFrom(d.publisher.Life, &d.claim, d.target(), d.base.version, publish.Edit{From: block.MaxSize})
	if err != nil {
		return err
	}
	if err := content.SetModified(d.base.entry().Mtime); err != nil {
		content.Close()
		return err
	}
	d.start(content)
	return nil
}

func (d *Draft) start(content *publish.Content) {
	d.content.Store(content)
	d.state.on(written)
	d.readers.draftStartsFrom(d.base.entry().Version.ID)
	d.base.close()
	content.StartReplicating(&d.claim, d.target())
}

// abandonStart gives the file's turn back, so that a writer who cannot write holds up
// nobody. A put keeps its claim for as long as it is open. It returns its argument.
func (d *Draft) abandonStart(err error) error {
	if d.kind == ordinary {
		d.claim.Release()
	}
	d.base.keepToOpenVersion()
	return err
}

func (d *Draft) ensureClaim(ctx context.Context, mode publish.ClaimMode) error {
	if d.claim.Held() || d.claim.Orphaned() {
		return nil
	}
	view, err := d.claim.Take(ctx, mode)
	switch {
	case err == nil:
		d.claimed(view.Entry)
	case errors.Is(err, block.ErrNotFound) && len(d.writers.open) > 0:
		d.claim.Orphan()
		return nil
	}
	return err
}

// claimed takes up the file as it was when the master granted the claim.
func (d *Draft) claimed(e *catalog.Entry) {
	d.base.setEntry(e)
	d.options.level = e.Level
	if d.kind == heldPut { // if its node is cut off and another takes over, it must never be published
		d.claim.RequireBase(e.Version.ID)
	}
}

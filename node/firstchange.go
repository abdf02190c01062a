package node

import (
	"context"
	"errors"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store"
)

// The functions here give a draft its copy, at its first change. They need d.mu.

// startEmpty begins a rewrite, which waits for no other node.
func (d *draft) startEmpty(ctx context.Context) error {
	if err := d.ensureClaim(ctx, false); err != nil {
		return err
	}
	defer d.keep()
	return d.start(func() (*store.Draft, error) { return d.node.store.Create(d.draftSpec()) })
}

// startFromBase waits for the file's turn, and begins with its latest bytes, for
// an edit.
func (d *draft) startFromBase(ctx context.Context, e edit) error {
	if err := d.ensureClaim(ctx, true); err != nil {
		return err
	}
	if err := d.rebase(ctx, true); err != nil && !errors.Is(err, block.ErrNotFound) {
		return d.notStarted(err)
	}
	if d.base == nil { // removed, and never open for reading, so only its size can show
		if err := d.startEmpty(ctx); err != nil {
			return err
		}
		return d.copy.Load().Truncate(d.entry.Load().Version.Size)
	}
	if e.check != nil {
		if err := e.check(); err != nil {
			return d.notStarted(err)
		}
	}
	if d.entry.Store(d.base.Entry()); !d.orphan {
		d.baseClaimOn(d.base.Entry().Version.ID)
	}
	d.amends, d.hollow = true, d.hollowSize(e.from)
	length := d.base.Entry().Version.Length()
	if e.cuts {
		length = min(length, e.from)
	}
	return d.start(func() (*store.Draft, error) { return d.copyBase(ctx, length) })
}

func (d *draft) start(create func() (*store.Draft, error)) error {
	copied, err := d.node.copies.Create(create)
	if err != nil {
		return d.notStarted(err)
	}
	d.changed.Store(time.Now().UnixNano())
	d.copy.Store(copied)
	d.announceBase()
	d.replaces = d.entry.Load().Origin
	if d.hollow == 0 {
		d.closeBase()
	}
	if d.hollow == 0 && !d.packs() {
		d.transfers = d.startTransfers(copied, d.peers, true)
	}
	return nil
}

// notStarted gives the turn back, so that a writer who cannot write holds up nobody.
func (d *draft) notStarted(err error) error {
	if !d.put {
		d.releaseClaim(false)
	}
	if d.amends, d.hollow = false, 0; d.base != nil {
		d.entry.Store(d.base.Entry())
	}
	return err
}

// copyBase starts a copy with the base's bytes, of which only some length is needed.
func (d *draft) copyBase(ctx context.Context, length int64) (*store.Draft, error) {
	if local := d.base.LocalFile(); local != nil && d.hollow == 0 {
		return d.node.store.Extend(local, d.base.Entry().Version, d.draftSpec())
	}
	return d.copyBaseByReading(ctx, length)
}

// draftSpec puts a draft that is to be compressed on disk, since only its
// version need fit in memory.
func (d *draft) draftSpec() store.Spec {
	spec := d.spec()
	if d.packs() {
		spec.Level = spec.Level.DiskOnly()
	}
	return spec
}

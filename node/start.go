package node

import (
	"context"
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/store"
)

// The functions here give a draft its copy, at its first change. They need d.mu.

func truncateToZero(copied *store.Draft) error { return copied.Truncate(0) }

// startEmpty begins a rewrite, which waits for no other node.
func (d *draft) startEmpty(ctx context.Context) error {
	if err := d.ensureClaim(ctx, false); err != nil {
		return err
	}
	return d.start(func() (*store.Draft, error) { return d.node.store.Create(d.spec()) })
}

// startFromBase waits for the file's turn, and begins with its latest bytes.
func (d *draft) startFromBase(ctx context.Context) error {
	if err := d.ensureClaim(ctx, true); err != nil {
		return err
	}
	if err := d.rebase(ctx, true); err != nil && !errors.Is(err, block.ErrNotFound) {
		return d.notStarted(err)
	}
	if d.base == nil { // removed, and never open for reading
		return d.startEmpty(ctx)
	}
	if !d.orphan {
		d.claim.Base = new(d.base.entry.Version.ID)
		d.node.master.Remember(d.claim)
	}
	d.amends = true
	return d.start(func() (*store.Draft, error) { return d.copyBase(ctx) })
}

func (d *draft) ensureClaim(ctx context.Context, exclusive bool) error {
	if d.claim.ID != 0 || d.orphan {
		return nil
	}
	_, err := d.takeClaim(ctx, exclusive)
	if errors.Is(err, block.ErrNotFound) && len(d.writers) > 0 {
		// As on a local disk, a removed file can still be written.
		d.orphan, d.claim.Version = true, block.VersionID(d.node.master.NewID())
		return nil
	}
	return err
}

func (d *draft) start(create func() (*store.Draft, error)) error {
	copied, err := d.node.newCopy(create)
	if err != nil {
		return d.notStarted(err)
	}
	d.copy.Store(copied)
	d.base.close()
	d.base = nil
	d.transfers = d.startTransfers(copied, d.peers, true)
	return nil
}

// notStarted gives the turn back, so that a writer who cannot write holds up nobody.
func (d *draft) notStarted(err error) error {
	if !d.put {
		d.releaseClaim(false)
	}
	d.amends = false
	return err
}

func (d *draft) copyBase(ctx context.Context) (*store.Draft, error) {
	version := d.base.entry.Version
	if d.base.local != nil {
		return d.node.store.Extend(d.base.local, version, d.spec())
	}
	spec := d.spec()
	spec.Size = version.Size
	copied, err := d.node.store.Create(spec)
	if err != nil {
		return nil, err
	}
	if err := fill(ctx, copied, d.base); err != nil {
		copied.Close()
		return nil, err
	}
	return copied, nil
}

// fill copies a remote version into an empty draft, keeping holes.
func fill(ctx context.Context, to *store.Draft, from *reading) error {
	version := from.entry.Version
	buffer := block.NewBuffer()
	defer buffer.Free()
	for chunk := range version.Sums.Len() {
		sum := version.Sums.At(chunk)
		if sum == block.HoleSum() {
			continue
		}
		offset, length := block.ChunkSpan(version.Size, chunk)
		if _, err := from.readAt(ctx, buffer[:length], offset); err != nil {
			return err
		}
		if err := to.WriteChunk(buffer[:length], offset, sum); err != nil {
			return err
		}
	}
	return to.Truncate(version.Size)
}

// withVersion returns a copy of an entry, for other content.
func withVersion(e *catalog.Entry, v block.Version, modified int64) *catalog.Entry {
	e = new(*e)
	e.Version, e.Mtime = v, modified
	return e
}

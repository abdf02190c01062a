package node

import (
	"context"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/master/catalog"
)

// A draft's base is the version that it reads as until it has a copy of its own.
// The methods here need d.mu.

// rebase moves an unchanged draft on to its file's current version, and opens
// that if anyone will read it.
func (d *draft) rebase(ctx context.Context, read bool) error {
	view, err := d.node.master.Lookup(ctx, catalog.Self(d.file))
	if err != nil {
		return err
	}
	if read || d.base != nil {
		return d.openBase(ctx, view)
	}
	d.entry.Store(view.Entry)
	return nil
}

func (d *draft) openBase(ctx context.Context, view master.View) (err error) {
	if d.base != nil { // or else get checks
		if view, err = d.node.reader.CheckSynced(ctx, view); err != nil {
			return err
		}
	}
	if d.base == nil || d.base.Entry().Version.ID != view.Version.ID {
		base, err := d.node.reader.Get(ctx, view)
		if err != nil {
			return err
		}
		d.base.Close()
		d.base = base
	}
	d.entry.Store(d.base.Entry())
	return nil
}

func (d *draft) closeBase() {
	d.base.Close()
	d.base = nil
}

// withVersion returns a copy of an entry, for other content.
func withVersion(e *catalog.Entry, v block.Version, modified int64) *catalog.Entry {
	e = new(*e)
	e.Version, e.Origin, e.Mtime = v, 0, modified
	return e
}

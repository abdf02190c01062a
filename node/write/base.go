package write

import (
	"context"

	"github.com/blockfs/blockfs/master/catalog"
)

// A draft's base is the version that it reads as while it is unchanged. The methods here need d.mu.

// rebase moves an unchanged draft on to its file's current version. It opens that
// version if the caller will read it, or someone already may.
func (d *Draft) rebase(ctx context.Context, willRead bool) error {
	view, err := d.Master.Names.Lookup(ctx, catalog.Self(d.file))
	if err != nil {
		return err
	}
	if !willRead && d.base == nil {
		d.entry.Store(view.Entry)
		return nil
	}
	if d.base != nil { // or else Get checks
		if view, err = d.Versions.CheckSynced(ctx, view); err != nil {
			return err
		}
	}
	if d.base == nil || d.base.Entry().Version.ID != view.Version.ID {
		base, err := d.Versions.Get(ctx, view)
		if err != nil {
			return err
		}
		d.closeBase()
		d.base = base
	}
	d.entry.Store(d.base.Entry())
	return nil
}

func (d *Draft) closeBase() {
	d.base.Close()
	d.base = nil
}

package files

import (
	"context"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/vfs"
)

// IsAtomic reports whether a write of the file at a name, with that setting of its own, is a put.
func (n *Names) IsAtomic(ctx context.Context, at catalog.Key, own catalog.Atomicity) (bool, error) {
	return catalog.IsAtomic(at, own, vfs.Entries(ctx, n.catalog))
}

// Atomicity returns how a file is written, or the setting in force in a directory. That is
// unset if names decide there.
func (a *Attributes) Atomicity(ctx context.Context, e *catalog.Entry) (catalog.Atomicity, error) {
	if e.IsFile() {
		isAtomic, err := a.names.IsAtomic(ctx, e.Key(), e.Atomicity)
		return catalog.AtomicityOf(isAtomic), err
	}
	dir, err := catalog.Nearest(e.Ino, catalog.HasAtomicity, vfs.Entries(ctx, a.names.catalog))
	if dir == nil {
		return catalog.AtomicityUnset, err
	}
	return dir.Atomicity, nil
}

// SetAtomicity changes an entry's own setting.
func (a *Attributes) SetAtomicity(ctx context.Context, ino block.Ino, atomicity catalog.Atomicity) error {
	return a.names.changeFile(ctx, ino, catalog.Op{SetAtomicity: &catalog.SetAtomicity{Ino: ino, Atomicity: atomicity}})
}

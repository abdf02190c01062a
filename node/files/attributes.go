package files

import (
	"context"
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/client"
	"github.com/blockfs/blockfs/node/vfs"
)

// Attributes reads and sets what extended attributes show: the user's own, and an
// entry's level, pin, time to live and atomicity.
type Attributes struct {
	life    context.Context
	names   *Names
	levels  *levels
	copies  *client.Copies
	locator Locator
}

// Lookup is Names.Lookup.
func (a *Attributes) Lookup(ctx context.Context, key catalog.Key) (vfs.File, error) {
	return a.names.Lookup(ctx, key)
}

// SetXattr sets or removes one of the user's own attributes.
func (a *Attributes) SetXattr(ctx context.Context, set catalog.SetXattr) error {
	return a.names.changeFile(ctx, set.Ino, catalog.Op{SetXattr: &set})
}

// Level returns the level in force for a block, or for new blocks in a directory.
func (a *Attributes) Level(ctx context.Context, e *catalog.Entry) (block.Level, error) {
	if e.IsFile() {
		return e.Level, nil
	}
	return a.levels.inherited(ctx, e.Ino)
}

// SetLevel gives an entry a level of its own or, with 0, takes that away. A
// stored block has been moved and copied to suit when it returns.
func (a *Attributes) SetLevel(ctx context.Context, e *catalog.Entry, level block.Level) error {
	return a.levels.set(ctx, e, level)
}

// Pinned reports whether an entry, or a directory above it, is pinned.
func (a *Attributes) Pinned(ctx context.Context, ino block.Ino) (bool, error) {
	pinned, err := catalog.Nearest(ino, catalog.IsPinned, vfs.Entries(ctx, a.names.catalog))
	return pinned != nil, block.IgnoreNotFound(err)
}

// SetPin returns once the holders have heard. A block whose replicas cannot all
// be in memory is refused. Under a directory, those that fit are brought in.
func (a *Attributes) SetPin(ctx context.Context, e *catalog.Entry, pinned bool) error {
	if _, err := a.names.catalog.Change(ctx, catalog.Op{SetPin: &catalog.SetPin{Ino: e.Ino, Pinned: pinned}}); err != nil {
		return err
	}
	if err := a.copies.AwaitPins(a.life); err != nil || !pinned || !e.IsFile() {
		return err
	}
	located, err := a.locator.Locate(a.life, catalog.Self(e.Ino), false)
	for _, c := range located.Copies {
		if c.Role == block.Replica && c.Tiers&block.Memory == 0 {
			full := block.ErrNoSpace.Errorf("node %s has no room for it in memory", c.Node.Name)
			return errors.Join(full, a.SetPin(a.life, e, false))
		}
	}
	return err
}

// TTL returns the time to live in force for a block, or for new blocks in a
// directory. It is nil if there is none.
func (a *Attributes) TTL(ctx context.Context, e *catalog.Entry) (*block.TTL, error) {
	if e.IsFile() {
		return e.TTL, nil
	}
	dir, err := catalog.Nearest(e.Ino, catalog.HasOwnTTL, vfs.Entries(ctx, a.names.catalog))
	if dir == nil {
		return nil, err
	}
	return dir.TTL, nil
}

// SetTTL gives an entry a time to live of its own or, with nil, takes that away.
func (a *Attributes) SetTTL(ctx context.Context, ino block.Ino, ttl *block.TTL) error {
	_, err := a.names.catalog.Change(ctx, catalog.Op{SetTTL: &catalog.SetTTL{Ino: ino, TTL: ttl}})
	return err
}

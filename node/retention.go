package node

import (
	"context"
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

func (n *Node) entries(ctx context.Context) func(catalog.Key) (*catalog.Entry, error) {
	return func(key catalog.Key) (*catalog.Entry, error) {
		view, err := n.master.Lookup(ctx, key)
		return view.Entry, err
	}
}

// Pinned reports whether an entry, or a directory above it, is pinned.
func (n *Node) Pinned(ctx context.Context, ino block.Ino) (bool, error) {
	pinned, err := catalog.Nearest(ino, catalog.IsPinned, n.entries(ctx))
	return pinned != nil, block.IgnoreNotFound(err)
}

// SetPin returns once the holders have heard. A block whose replicas cannot all
// be in memory is refused; under a directory, those that fit are brought in.
func (n *Node) SetPin(ctx context.Context, e *catalog.Entry, pinned bool) error {
	if _, err := n.master.Change(ctx, catalog.Op{SetPin: &catalog.SetPin{Ino: e.Ino, Pinned: pinned}}); err != nil {
		return err
	}
	if err := n.master.AwaitPins(n.tasks.Context()); err != nil || !pinned || !e.IsFile() {
		return err
	}
	located, err := n.Locate(n.tasks.Context(), catalog.Self(e.Ino), false)
	for _, c := range located.Copies {
		if c.Role == block.Replica && c.Tiers&block.Memory == 0 {
			full := block.ErrNoSpace.Errorf("node %s has no room for it in memory", c.Node.Name)
			return errors.Join(full, n.SetPin(n.tasks.Context(), e, false))
		}
	}
	return err
}

// TTL returns the time to live in force for a block, or for new blocks in a
// directory. It is nil if there is none.
func (n *Node) TTL(ctx context.Context, e *catalog.Entry) (*block.TTL, error) {
	if e.IsFile() {
		return e.TTL, nil
	}
	dir, err := catalog.Nearest(e.Ino, catalog.HasOwnTTL, n.entries(ctx))
	if dir == nil {
		return nil, err
	}
	return dir.TTL, nil
}

// SetTTL gives an entry a time to live of its own or, with nil, takes that away.
func (n *Node) SetTTL(ctx context.Context, ino block.Ino, ttl *block.TTL) error {
	_, err := n.master.Change(ctx, catalog.Op{SetTTL: &catalog.SetTTL{Ino: ino, TTL: ttl}})
	return err
}

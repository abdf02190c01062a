// Package local stores copies on this node, and asks for the master's help when they do not fit.
//
// The store alone cannot tell that a copy is garbage: it hears of removed blocks from
// the master, some time later. So whatever runs out of room, or is about to evict a
// replica, first asks the master what can go. (A read that brings a replica on disk back
// into memory evicts without asking.) The package has no state and no locks.
package local

import (
	"context"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store"
)

// Master is the master's part in making room.
type Master interface {
	Report()
	Reclaim(ctx context.Context) error
	ReportEvictions(ctx context.Context) error
}

// Copies is this node's store, together with the master that knows what is garbage in it.
type Copies struct {
	life   context.Context
	store  *store.Store
	master Master
}

// New returns the copies in a store. Calls to the master are given up when life ends.
func New(life context.Context, s *store.Store, m Master) *Copies {
	return &Copies{life: life, store: s, master: m}
}

// WithRoom makes an attempt. If that fails for lack of space, it frees the space of
// every block that has been removed, and makes one more.
func (c *Copies) WithRoom(attempt func() error) error {
	err := attempt()
	if err != nil && block.KindOf(err) == block.ErrNoSpace && c.master.Reclaim(c.life) == nil {
		c.store.AwaitDeletions()
		return attempt()
	}
	return err
}

// Create is WithRoom for an attempt to start a draft.
func (c *Copies) Create(create func() (*store.Writer, error)) (draft *store.Writer, err error) {
	err = c.WithRoom(func() error {
		draft, err = create()
		return err
	})
	return draft, err
}

// Seal makes a draft this node's replica of a version. If durable, it then syncs it.
func (c *Copies) Seal(draft *store.Writer, id block.VersionID, durable bool) error {
	if draft.WouldEvict() {
		c.master.Report() // drops removed blocks, which should go before any live one
	}
	if err := c.WithRoom(func() error { return draft.Seal(id) }); err != nil || !durable {
		return err
	}
	return draft.Sync()
}

// ReportEvictionsSince returns once the names of newly evicted memory-only blocks are
// gone. It takes what the store's DroppedReplicas returned before the work that may have evicted.
func (c *Copies) ReportEvictionsSince(count uint64) error {
	if c.store.DroppedReplicas() == count {
		return nil
	}
	return c.master.ReportEvictions(c.life)
}

// Reserve sets some of the memory tier aside for a command, until release is called.
func (c *Copies) Reserve(size int64) (release func(), err error) {
	if size <= 0 {
		return nil, block.ErrInvalid.Errorf("cannot reserve %d bytes", size)
	}
	c.master.Report() // as in Seal
	if err := c.WithRoom(func() error { return c.store.Reserve(size) }); err != nil {
		return nil, err
	}
	_ = c.master.ReportEvictions(c.life) // after a failure, the next heartbeat reports them
	return func() { c.store.Unreserve(size) }, nil
}

// Sync makes a store's copy of a version survive a power cut. It needs no master, so a
// node can do it before it has registered.
func Sync(s *store.Store, v block.Version) error {
	copied, err := s.OpenUnchecked(v.ID, v.Size)
	if err != nil {
		return err
	}
	defer copied.Close()
	return copied.Sync()
}

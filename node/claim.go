package node

import (
	"context"
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/master/catalog"
)

// A claim registers a changed draft with the master, and gives it a version id.
// The draft's methods here need d.mu.

func (n *Node) newClaim(file block.Ino, exclusive bool) master.Claim {
	return master.Claim{ID: n.master.NewID(), File: file, Version: block.VersionID(n.master.NewID()), Exclusive: exclusive}
}

// takeClaim registers the draft with the master, and returns its file as it then is.
func (d *draft) takeClaim(ctx context.Context, exclusive bool) (master.View, error) {
	claim := d.node.newClaim(d.file, exclusive)
	claim.Try = !d.put
	view, advice, err := d.node.master.Claim(ctx, claim, nil)
	if errors.Is(err, block.ErrClaimLost) {
		return view, block.ErrNotFound
	} else if err != nil {
		return view, err
	}
	d.claimed(claim, view.Entry, advice)
	return view, nil
}

func (d *draft) claimed(claim master.Claim, e *catalog.Entry, advice master.Advice) {
	d.claim, d.level, d.peers, d.pinned = claim, e.Level, advice.Peers, advice.Pinned
	d.entry.Store(e)
	d.promised = d.promised || e.Synced
}

// baseClaimOn lets a claim that is lost be restored only while its file has a version.
func (d *draft) baseClaimOn(id block.VersionID) {
	d.claim.Base = &id
	d.node.master.Remember(d.claim)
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

// renewClaim takes a new version id if the last has been used: a version's
// bytes never change, even if it was never published.
func (d *draft) renewClaim() error {
	if !d.spent {
		return nil
	}
	claim := d.claim
	claim.Version = block.VersionID(d.node.master.NewID())
	view, advice, err := d.node.master.Claim(d.node.tasks.Context(), claim, nil)
	if errors.Is(err, block.ErrClaimLost) && d.isFirstPut() {
		view, advice, err = d.revive(claim)
	}
	switch {
	case errors.Is(err, block.ErrLocked):
		return block.ErrClaimLost.Errorf("another node began to write the file while this one was cut off")
	case err != nil:
		return err
	}
	d.promised = d.promised || view.Entry != nil && view.Synced
	d.claim, d.peers, d.spent = claim, advice.Peers, false
	d.keep()
	// Whatever cost the draft its claim may have cost its writer a lock.
	if err = d.node.CheckLocks(d.node.tasks.Context(), d.file); errors.Is(err, master.ErrLockLost) {
		d.failure = err
	}
	return err
}

// follow makes a version with the draft's own bytes the one that it is to replace.
func (d *draft) follow(id block.VersionID) {
	if d.claim.Base != nil {
		d.baseClaimOn(id)
	}
	d.replaces = id
	d.keep()
}

func (d *draft) releaseClaim(publish bool) {
	if d.claim.ID == 0 {
		return
	}
	if err := d.node.master.Release(d.node.tasks.Context(), d.claim, publish); err != nil && d.node.tasks.Context().Err() == nil {
		d.node.log.Warn("cannot tell the master that a draft has ended", "block", d.entry.Load().Name, "error", err)
	}
	d.claim.ID = 0
}

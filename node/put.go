package node

import (
	"bytes"
	"errors"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/store"
)

// maxPrepareAttempts bounds how often a close starts over for a lost claim.
const maxPrepareAttempts = 3

// pending is a version of the draft that is stored, replicated and in the
// catalog, but not yet published.
type pending struct {
	version block.Version
	sealed  *store.Draft // the draft's copy, or one made from it for another tier
	settled chan struct{}
	timer   *time.Timer
}

// prepare does all of a put that can fail. An error with a version pending means
// that it has too few replicas. It needs d.mu, and cannot be interrupted: the
// caller's descriptor is gone either way.
func (d *draft) prepare() (err error) {
	for range maxPrepareAttempts {
		if err = d.renewClaim(); err == nil {
			if err = d.tryPrepare(); errors.Is(err, block.ErrClaimLost) {
				continue
			}
		}
		break
	}
	if errors.Is(err, block.ErrNotFound) { // removed while open
		d.orphan = true
		return nil
	}
	return err
}

func (d *draft) tryPrepare() error {
	n := d.node
	evictions := n.store.Evictions()
	d.spent = true

	copied, err := d.copyAtLevel()
	if err != nil {
		return err
	}
	p := &pending{sealed: copied, settled: make(chan struct{})}
	replicas := d.finishTransfers(copied) // they go on while the local copy is stored
	modified, err := d.storeLocally(p)
	if err != nil {
		cancelTransfers(replicas)
		d.unseal(p)
		return err
	}
	holders, shortfall := d.replicate(p, replicas)
	prepare := catalog.Prepare{Ino: d.file, Pending: catalog.Pending{Version: p.version, Mtime: modified}, OnlyOver: d.onlyOver}
	if err := n.master.Prepare(n.life, d.claim, prepare, holders); err != nil {
		if errors.Is(err, block.ErrUnreachable) {
			d.pending = p // the master may have it, so its copy must stay
		} else {
			d.unseal(p)
		}
		return err
	}
	d.pending = p

	if d.durable {
		err = n.master.Sync(n.life)
	}
	if n.store.Evictions() != evictions {
		err = errors.Join(err, n.master.ReportEvictions(n.life))
	}
	return errors.Join(shortfall, err)
}

// renewClaim takes a new version id if the last has been used: a version's
// bytes never change, even if it was never published.
func (d *draft) renewClaim() error {
	if !d.spent {
		return nil
	}
	claim := d.claim
	claim.Version = block.VersionID(d.node.master.NewID())
	_, peers, err := d.node.master.Claim(d.node.life, claim, nil)
	if err == nil {
		d.claim, d.peers, d.spent = claim, peers, false
	}
	return err
}

// copyAtLevel returns the draft's copy or, if a level was set on the open file
// that needs the other tier, a copy of that.
func (d *draft) copyAtLevel() (*store.Draft, error) {
	copied := d.copy.Load()
	if copied.SetLevel(d.level) {
		return copied, nil
	}
	spec := d.spec()
	spec.Incoming = true // under a temporary name, since the draft's has this id
	return d.node.store.Copy(copied.File(), spec)
}

// storeLocally checksums and seals the local copy, and returns when it was written.
func (d *draft) storeLocally(p *pending) (modified int64, err error) {
	if _, modified, err = d.copy.Load().Stat(); err != nil {
		return 0, err
	}
	p.version = block.Version{ID: d.claim.Version, Level: d.level}
	if p.version.Size, p.version.Sums, err = p.sealed.Sum(); err != nil {
		return 0, err
	}
	return modified, d.node.seal(p.sealed, p.version.ID, d.durable)
}

// seal makes a draft this node's replica of a version.
func (n *Node) seal(copied *store.Draft, id block.VersionID, durable bool) error {
	if copied.WouldEvict() {
		n.master.Report() // drops what has been removed, which should go first
	}
	if err := n.withRoom(func() error { return copied.Seal(id) }); err != nil || !durable {
		return err
	}
	return copied.Sync()
}

func (d *draft) unseal(p *pending) {
	p.sealed.Unseal()
	if p.sealed != d.copy.Load() {
		p.sealed.Close()
	}
}

// unchangedSincePending reads the draft again, since the kernel writes it unseen.
func (d *draft) unchangedSincePending() bool {
	size, sums, err := d.copy.Load().Sum()
	return err == nil && size == d.pending.version.Size && bytes.Equal(sums, d.pending.version.Sums)
}

// withdraw takes back the pending version, if there is one: its close was not
// the last. It needs d.mu.
func (d *draft) withdraw() {
	p := d.pending
	if p == nil {
		return
	}
	d.flushedEarly.Store(true)
	if err := d.node.master.Withdraw(d.node.life, d.claim); err != nil {
		d.node.log.Warn("cannot withdraw a version", "block", d.entry.Load().Name, "error", err)
	}
	d.unseal(p)
	d.settle()
}

func (d *draft) settle() {
	if p := d.pending; p != nil {
		if p.timer != nil {
			p.timer.Stop()
		}
		close(p.settled)
		d.pending = nil
	}
}

func (d *draft) releaseClaim(publish bool) {
	if d.claim.ID == 0 {
		return
	}
	if err := d.node.master.Release(d.node.life, d.claim, publish); err != nil && d.node.life.Err() == nil {
		d.node.log.Warn("cannot tell the master that a draft has ended", "block", d.entry.Load().Name, "error", err)
	}
	d.claim.ID = 0
}

package node

import (
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/peer"
)

// maxPrepareAttempts bounds how often a close starts over for a lost claim.
const maxPrepareAttempts = 3

// prepare does all of a put that can fail. An error with a version pending means
// that it has too few replicas. It needs d.mu, and cannot be interrupted: the
// caller's descriptor is gone either way.
func (d *draft) prepare() error { return d.prepareUnless(never) }

func never() bool { return false }

// prepareUnless asks at the last moment whether to go through with it.
func (d *draft) prepareUnless(tooSoon func() bool) (err error) {
	for range maxPrepareAttempts {
		if err = d.renewClaim(); err == nil {
			if err = d.tryPrepare(tooSoon); errors.Is(err, block.ErrClaimLost) {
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

func (d *draft) tryPrepare(tooSoon func() bool) error {
	evictions := d.node.store.Evictions()
	p := d.newPending()
	holders, shortfall := d.storeVersion(p)
	if tooSoon() {
		holders, shortfall = nil, nil
	}
	if holders == nil {
		d.unseal(p)
		return shortfall
	}
	if err := d.announce(p, holders); err != nil || d.pending == nil {
		return err
	}
	return errors.Join(shortfall, d.syncCatalog(), d.node.copies.ReportEvictionsSince(evictions))
}

// newPending spends the claim's version id on the draft as it is now.
func (d *draft) newPending() *pending {
	d.spent = true
	if d.mustSync() {
		d.makeDurable()
	}
	return &pending{sealed: d.copy.Load()}
}

func (d *draft) mustSync() bool { return d.promised && d.level.Disk() }

// storeVersion stores the draft here and on its peers, and returns the holders.
// An error beside holders means that there are too few.
func (d *draft) storeVersion(p *pending) (map[block.NodeID]block.Copy, error) {
	if d.allOrNothing() {
		if err := p.sealed.Overflowed(); err != nil {
			return nil, err
		}
	}
	if d.hollow > 0 {
		if holders := d.storeOnHolders(p); holders != nil {
			return holders, nil
		}
	}
	if err := d.fillHollow(d.node.tasks.Context()); err != nil {
		return nil, err
	}
	if err := d.moveToLevel(p); err != nil {
		return nil, err
	}
	transfers := d.finishTransfers(p.sealed) // a large copy's go on while it is stored here
	err := d.checksum(p)
	if err == nil {
		err = d.node.copies.Seal(p.sealed, p.version.ID, d.durable)
	}
	if err != nil {
		peer.CancelAll(transfers)
		return nil, err
	}
	return d.replicate(p, transfers)
}

// checksum describes the draft as a version.
func (d *draft) checksum(p *pending) (err error) {
	extent, _ := d.extent() // if that fails, so will Sum
	p.modified = extent.Modified
	p.version.ID, p.version.Level = d.claim.Version, d.level
	p.version.Size, p.version.Sums, err = p.sealed.Sum()
	if p.written = p.version.Sums; err == nil && p.version.Unpacked != 0 {
		_, p.written, err = d.copy.Load().Sum()
	}
	return err
}

// announce makes a stored version pending in the catalog, unless it yields to another.
func (d *draft) announce(p *pending, holders map[block.NodeID]block.Copy) error {
	prepare := catalog.Prepare{Ino: d.file, OnlyOver: d.onlyOver, UnlessOwn: d.inherits, Pending: catalog.Pending{
		Version: p.version, Mtime: p.modified, SameBytes: d.sameBytes, Synced: d.mustSync(), Needs: d.needs,
	}}
	yields := d.yields && p.version.Size == 0
	if yields {
		prepare.OnlyOver = new(block.VersionID)
	}
	err := d.node.master.Prepare(d.node.tasks.Context(), d.claim, prepare, holders)
	switch {
	case err == nil:
		d.pending = p
	case errors.Is(err, block.ErrUnreachable):
		d.pending, p.inDoubt = p, true // the master may have it, so its copy must stay
	default:
		d.unseal(p)
	}
	if yields && errors.Is(err, block.ErrExists) {
		return nil
	}
	return err
}

func (d *draft) syncCatalog() error {
	if !d.durable {
		return nil
	}
	err := d.node.master.Sync(d.node.tasks.Context())
	d.unsynced = err != nil
	return err
}

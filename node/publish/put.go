package publish

import (
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/peer"
)

// attempt is one try at making content a pending version.
type attempt struct {
	*Publisher
	claim   *Claim
	content *Content
	opts    Options
	pending *Pending // the result, as it takes shape
}

// replicas lists the nodes that have stored a version.
type replicas struct {
	holders   map[block.NodeID]block.Copy
	shortfall error // why they are fewer than the level asks and the cluster could give
}

// newAttempt uses up the claim's version id.
func (p *Publisher) newAttempt(claim *Claim, content *Content, opts Options) *attempt {
	claim.versionUsed = true
	opts.Fsynced = (opts.Fsynced || claim.fileSynced) && opts.Level.Disk()
	opts.Durable = opts.Durable || opts.Fsynced
	version := block.Version{ID: claim.Version(), Level: opts.Level}
	return &attempt{p, claim, content, opts, &Pending{Version: version, sealed: content.copy, sameBytes: opts.SameBytes}}
}

// run is the whole of a put, or of any other write: store the version, commit it, and sync the
// catalog. A version with too few replicas is still committed, and repair makes up the rest.
func (p *attempt) run() (*Pending, error) {
	evictions := p.Store.DroppedReplicas()
	stored, err := p.storeVersion()
	if err == nil {
		err = p.commit(stored.holders)
	}
	if err != nil {
		p.pending.unseal()
		return nil, err
	}
	if p.pending.Err == nil {
		p.pending.Err = errors.Join(stored.shortfall, p.syncCatalog(), p.Room.ReportEvictionsSince(evictions))
	}
	return p.pending, nil
}

// storeVersion gives the version its replicas: here first, and then on peers, unless
// appendOnHolders can leave it all to them.
func (p *attempt) storeVersion() (replicas, error) {
	if stored, ok := p.appendOnHolders(); ok {
		return stored, nil
	}
	if err := p.content.FetchPrefix(p.Life); err != nil {
		return replicas{}, err
	}
	if err := p.encode(); err != nil {
		return replicas{}, err
	}
	transfers := p.finishTransfers() // a large copy is sent while it is checksummed and sealed here
	err := p.checksum()
	if err == nil {
		err = p.Room.Seal(p.pending.sealed, p.pending.Version.ID, p.opts.Durable)
	}
	if err != nil {
		peer.CancelAll(transfers)
		return replicas{}, err
	}
	return p.replicate(transfers), nil
}

// checksum fills in what the version's bytes decide.
func (p *attempt) checksum() (err error) {
	pending, version := p.pending, &p.pending.Version
	_, pending.Modified, _ = p.content.Stat() // if this fails, so will Sum
	version.Size, version.Sums, err = pending.sealed.Sum()
	pending.ContentSums = version.Sums
	if err == nil && version.Uncompressed != 0 {
		_, pending.ContentSums, err = p.content.copy.Sum()
	}
	pending.added = version.Length()
	if p.content.base != nil {
		pending.added = max(pending.added-p.content.base.Length(), 0)
	}
	return err
}

// commit makes the stored version pending in the catalog.
func (p *attempt) commit(holders map[block.NodeID]block.Copy) error {
	opts, version := p.opts, p.pending.Version
	op := catalog.Prepare{Ino: p.claim.request.File, OnlyOver: opts.OnlyOver, UnlessOwn: opts.UnlessOwnLevel, Pending: catalog.Pending{
		Version: version, Mtime: p.pending.Modified, SameBytes: opts.SameBytes, Synced: opts.Fsynced, Needs: opts.Needs,
	}}
	if opts.Checkpoint {
		op.Pending.OpenOn = p.Self
	}
	skippable := opts.SkipIfEmpty && version.Size == 0
	if skippable {
		op.OnlyOver = new(block.VersionID)
	}
	switch err := p.Master.Claims.Prepare(p.Life, p.claim.request, op, holders); {
	case errors.Is(err, block.ErrUnreachable):
		p.pending.Status, p.pending.Err = Unconfirmed, err
		return nil
	case skippable && errors.Is(err, block.ErrExists):
		return ErrSkipped
	default:
		return err
	}
}

func (p *attempt) syncCatalog() error {
	if !p.opts.Durable && !p.opts.SyncCatalog {
		return nil
	}
	err := p.Master.Names.Sync(p.Life)
	if err != nil {
		p.pending.Status = Unsynced
	}
	return err
}

package publish

import (
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/peer"
)

// put is one attempt to make content a pending version.
type put struct {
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

// newPut uses up the claim's version id.
func (p *Publisher) newPut(claim *Claim, content *Content, opts Options) *put {
	claim.versionUsed = true
	opts.Fsynced = (opts.Fsynced || claim.fileSynced) && opts.Level.Disk()
	opts.Durable = opts.Durable || opts.Fsynced
	version := block.Version{ID: claim.Version(), Level: opts.Level}
	return &put{p, claim, content, opts, &Pending{Version: version, sealed: content.copy, sameBytes: opts.SameBytes}}
}

// run is the whole of a put: store the version, commit it, and sync the catalog.
func (p *put) run() (*Pending, error) {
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
		p.pending.Err = errors.Join(stored.shortfall, p.syncCatalog(), p.Copies.ReportEvictionsSince(evictions))
	}
	return p.pending, nil
}

// storeVersion gives the version its replicas: here first, and then on peers.
func (p *put) storeVersion() (replicas, error) {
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
		err = p.Copies.Seal(p.pending.sealed, p.pending.Version.ID, p.opts.Durable)
	}
	if err != nil {
		peer.CancelAll(transfers)
		return replicas{}, err
	}
	return p.replicate(transfers), nil
}

// checksum fills in what the version's bytes decide.
func (p *put) checksum() (err error) {
	pending, version := p.pending, &p.pending.Version
	_, pending.Modified, _ = p.content.Stat() // if this fails, so will Sum
	version.Size, version.Sums, err = pending.sealed.Sum()
	if pending.ContentSums = version.Sums; err == nil && version.Unpacked != 0 {
		_, pending.ContentSums, err = p.content.copy.Sum()
	}
	if pending.added = version.Length(); p.content.base != nil {
		pending.added = max(pending.added-p.content.base.Length(), 0)
	}
	return err
}

// commit makes the stored version pending in the catalog.
func (p *put) commit(holders map[block.NodeID]block.Copy) error {
	opts, version := p.opts, p.pending.Version
	op := catalog.Prepare{Ino: p.claim.request.File, OnlyOver: opts.OnlyOver, UnlessOwn: opts.UnlessOwnLevel, Pending: catalog.Pending{
		Version: version, Mtime: p.pending.Modified, SameBytes: opts.SameBytes, Synced: opts.Fsynced, Needs: opts.Needs,
	}}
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

func (p *put) syncCatalog() error {
	if !p.opts.Durable {
		return nil
	}
	err := p.Master.Names.Sync(p.Life)
	if err != nil {
		p.pending.Status = Unsynced
	}
	return err
}

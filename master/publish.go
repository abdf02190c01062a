package master

import (
	"cmp"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/claims"
	"github.com/blockfs/blockfs/master/cleanup"
	"github.com/blockfs/blockfs/master/drains"
	"github.com/blockfs/blockfs/master/locations"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/sessions"
)

// publisher answers the last two calls of a put. At a close, prepare makes the draft's
// version pending. When the node knows whether that close was the last, resolve publishes
// the version or withdraws it.
type publisher struct {
	*term
	sessions  *sessions.Table
	claims    *claims.Table
	locations *locations.Table
	drains    *drains.Table
	cleanup   *cleanup.Queue
	waiters   fileWaiters
	keeper    *claimKeeper
	changer   *changer
	describer *describer
	drafts    *draftChecker
	collector *collector
	cleaner   *cleaner
}

// prepare makes a draft's version pending. It also records the version's replicas, which
// their holders may not have reported yet.
func (p *publisher) prepare(caller sessions.Caller, req proto.PrepareRequest) (none proto.NamesReply, err error) {
	if err := p.awaitStage(caller, p.namesOpen); err != nil {
		return none, err
	}
	if req.Op.Prepare == nil {
		return none, block.ErrInvalid
	}
	file, id := req.Op.Prepare.Ino, req.Op.Prepare.Pending.Version.ID
	// A file has one pending version at a time, so another draft's must be published or withdrawn.
	for other := pendingVersion(p.catalog, file); other != 0 && other != id; other = pendingVersion(p.catalog, file) {
		if err := p.drafts.awaitPending(caller, proto.CloseQuery{File: file, Withdraw: true}); err != nil {
			return none, err
		}
	}
	if p.catalog.Applied(req.OpID) {
		return none, nil // the call is a repeat
	}
	ch, err := p.beginPrepare(caller, req, id)
	if err != nil {
		return none, err
	}

	p.changer.commit(&ch)

	p.mu.Lock()
	defer p.mu.Unlock()
	err = p.changer.endLocked(&ch)
	p.unprotectLocked(id)
	if p.claims.Get(caller.Node.ID, req.Claim) == nil { // the claim ended during the commit
		p.cleanup.Add(file)
	}
	return none, err
}

// beginPrepare checks that a version's claim and replicas are intact, and begins its change.
func (p *publisher) beginPrepare(caller sessions.Caller, req proto.PrepareRequest, id block.VersionID) (change, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c := p.claims.Get(caller.Node.ID, req.Claim); c == nil || c.Lapsed || c.Version != id {
		return change{}, cmp.Or(caller.Check(), error(block.ErrClaimLost))
	}
	if err := p.admitReplicasLocked(caller, id, req.Holders); err != nil {
		return change{}, err
	}
	return p.changer.beginLocked(caller, catalog.NewTxn(req.OpID, req.Op)), nil
}

// admitReplicasLocked records the replicas of a version that is about to be pending. They are
// protected until unprotectLocked, so they stay even if the claim ends.
func (p *publisher) admitReplicasLocked(caller sessions.Caller, id block.VersionID, holders map[block.NodeID]block.Copy) error {
	if err := caller.Check(); err != nil {
		return err
	}
	for node := range holders {
		if p.sessions.Get(node) == nil || p.drains.Drained(node) {
			return block.ErrClaimLost.Errorf("a node that took a replica has gone")
		}
	}
	now := time.Now()
	for node, replica := range holders {
		p.locations.Expect(node, replica, now)
	}
	p.claims.Protect(id)
	return nil
}

func (p *publisher) unprotectLocked(id block.VersionID) {
	p.claims.Unprotect(id)
	p.collector.queueIfGarbageLocked(id)
}

// resolve publishes or withdraws a draft's pending version, if it has one. If the draft is
// finished, it ends the claim too.
func (p *publisher) resolve(caller sessions.Caller, req proto.ResolveRequest) (proto.NamesReply, error) {
	if err := p.awaitStage(caller, p.namesOpen); err != nil {
		return proto.NamesReply{}, err
	}
	if req.Op.Resolve == nil {
		return proto.NamesReply{}, block.ErrInvalid
	}
	ch, err := p.beginResolve(caller, req)
	if err != nil {
		return proto.NamesReply{}, err
	}

	p.changer.commit(&ch)

	// The claim ends in the same critical section as the change, so that a writer that
	// was waiting for the version does not find the claim still in its way.
	file := req.Op.Resolve.Ino
	p.mu.Lock()
	err = p.changer.endLocked(&ch)
	needsCleanup := err == nil && req.Release && p.releaseLocked(caller, req.Claim, file)
	p.mu.Unlock()
	if err != nil {
		return proto.NamesReply{}, err
	}
	if needsCleanup {
		p.cleaner.clean(file)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.describer.describeLocked(caller, catalog.Self(file)), nil
}

// beginResolve begins the change that resolve needs, which is none if the catalog lacks
// the version.
func (p *publisher) beginResolve(caller sessions.Caller, req proto.ResolveRequest) (change, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := caller.Check(); err != nil {
		return change{}, err
	}
	if c := p.claims.Get(caller.Node.ID, req.Claim); c != nil && !req.Release {
		c.Flush, c.Behind = req.Flush, req.Behind // first, so that no lease is granted once nothing is pending
	}
	if !p.catalog.Has(req.Op.Resolve.Version) {
		return change{}, nil
	}
	return p.changer.beginLocked(caller, catalog.NewTxn(0, req.Op)), nil
}

// releaseLocked ends a claim, and reports whether its file must be cleaned up now, as after
// a put that failed. If a writer is waiting, that gets the chance to take the file over.
func (p *publisher) releaseLocked(caller sessions.Caller, claim uint64, file block.Ino) (needsCleanup bool) {
	c := p.claims.Get(caller.Node.ID, claim)
	if c == nil {
		return false
	}
	wanted := p.waiters.has(file)
	p.keeper.removeLocked(c)
	return !wanted && p.cleaner.dequeueLocked(file)
}

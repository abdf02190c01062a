package master

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/claims"
	"github.com/blockfs/blockfs/master/leases"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/sessions"
)

// putter answers the one call of a put whose create was deferred. It does the work of
// claimer and publisher.prepare for that put, and of publisher.resolve for earlier ones.
type putter struct {
	*term
	leases    *leases.Table
	keeper    *claimKeeper
	changer   *changer
	describer *describer
	claimer   *claimer
	publisher *publisher
	cleaner   *cleaner
}

func (p *putter) put(caller sessions.Caller, req proto.PutRequest) (proto.NamesReply, error) {
	if err := p.awaitStage(caller, p.namesOpen); err != nil {
		return proto.NamesReply{}, err
	}
	if req.Create == nil || req.Prepare == nil || len(req.Releases) > proto.MaxReleasesPerPut {
		return proto.NamesReply{}, block.ErrInvalid
	}
	ch, added, err := p.begin(caller, req)
	if err != nil || added == nil {
		return proto.NamesReply{}, err
	}

	p.changer.commit(&ch)

	reply, toClean, err := p.end(caller, req, &ch, added)
	for _, file := range toClean {
		p.cleaner.clean(file)
	}
	return reply, err
}

// begin claims the file and begins its change. It returns no claim if the call is a repeat, which
// carries no releases. A registration has restored that claim.
func (p *putter) begin(caller sessions.Caller, req proto.PutRequest) (change, *claims.Claim, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch file := req.Create.Ino; {
	case p.leases.Changing(catalog.Self(file)): // an earlier attempt is still under way
		return change{}, nil, block.ErrBusy
	case p.catalog.Applied(req.Create.DeferredID()):
		return change{}, nil, nil
	case req.Lapsed:
		return change{}, nil, block.ErrClaimLost
	}
	if err := p.publisher.admitReplicasLocked(caller, req.Claim.Version, req.Holders); err != nil {
		return change{}, nil, err
	}
	// The create comes first, since only the first operation is checked before the revocations.
	txn := &catalog.Txn{ID: req.Create.DeferredID(), Ops: make([]catalog.Op, 0, 2+len(req.Releases))}
	txn.Ops = append(txn.Ops, catalog.Op{Create: req.Create}, catalog.Op{Prepare: req.Prepare})
	for _, release := range req.Releases {
		txn.Ops = append(txn.Ops, release.Op())
	}
	p.describer.leaseDeferredLocked(caller, req.Create)
	added := p.keeper.addLocked(caller.Node.ID, req.Claim)
	return p.changer.beginLocked(caller, txn), added, nil
}

// end also returns the released files that must be cleaned up now.
func (p *putter) end(caller sessions.Caller, req proto.PutRequest, ch *change, added *claims.Claim) (reply proto.NamesReply, toClean []block.Ino, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	err = p.claimer.endCreateLocked(ch, added)
	p.publisher.unprotectLocked(req.Claim.Version)
	if err != nil {
		return reply, nil, err
	}
	keys := append(make([]catalog.Key, 0, 1+len(req.Releases)), catalog.Self(req.Create.At.Dir))
	for _, release := range req.Releases {
		if p.publisher.releaseLocked(caller, release.Claim, release.File) {
			toClean = append(toClean, release.File)
		} else {
			keys = append(keys, catalog.Self(release.File))
		}
	}
	reply = p.describer.describeLocked(caller, keys...)
	reply.Advice.Peers = p.claimer.peersLocked(caller, req.Prepare.Pending.Version.Level, 0)
	return reply, toClean, nil
}

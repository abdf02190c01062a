package master

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/claims"
	"github.com/blockfs/blockfs/master/cleanup"
	"github.com/blockfs/blockfs/master/drains"
	"github.com/blockfs/blockfs/master/leases"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/sessions"
)

// claimer answers the first call of a put, which claims a draft. publisher answers the rest.
type claimer struct {
	*term
	claims    *claims.Table
	leases    *leases.Table
	drains    *drains.Table
	cleanup   *cleanup.Queue
	waiters   fileWaiters
	keeper    *claimKeeper
	changer   *changer
	describer *describer
	drafts    *draftChecker
	placer    *placer
	reserver  *reserver
}

// claim grants a claim, or renews one for a new version id. It answers with the file, and
// with advice on where to store the draft.
func (c *claimer) claim(caller sessions.Caller, req proto.ClaimRequest) (proto.NamesReply, error) {
	if err := c.awaitStage(caller, c.namesOpen); err != nil {
		return proto.NamesReply{}, err
	}
	var reply proto.NamesReply
	var err error
	if req.Create != nil && !c.catalog.Applied(req.OpID) {
		reply, err = c.claimNew(caller, req)
	} else {
		reply, err = c.claimExisting(caller, req.Claim)
	}
	if req.Lapsed {
		c.mu.Lock()
		defer c.mu.Unlock()
		if granted := c.claims.Get(caller.Node.ID, req.Claim.ID); granted != nil {
			granted.Lapsed = true
		}
	}
	return reply, err
}

// claimNew creates a file. The claim comes first, so that the file is never seen without
// one and removed as abandoned. A node that has had to ask gets a reservation for its next.
func (c *claimer) claimNew(caller sessions.Caller, req proto.ClaimRequest) (proto.NamesReply, error) {
	create := req.Create.Create
	if create == nil {
		return proto.NamesReply{}, block.ErrInvalid
	}
	c.mu.Lock()
	err := caller.Check()
	if !create.Deferred { // a drain waits for those, as it does for claims
		err = c.admitLocked(caller, req.Claim)
	}
	if err != nil {
		c.mu.Unlock()
		return proto.NamesReply{}, err
	}
	c.describer.leaseDeferredLocked(caller, create)
	added := c.keeper.addLocked(caller.Node.ID, req.Claim)
	ch := c.changer.beginLocked(caller, catalog.NewTxn(req.OpID, *req.Create))
	c.mu.Unlock()

	c.changer.commit(&ch)

	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.endCreateLocked(&ch, added); err != nil {
		return proto.NamesReply{}, err
	}
	reply := c.replyLocked(caller, req.Claim.File, ch.keys...)
	if !create.Deferred {
		reply.Reservation = c.reserver.grantLocked(caller, catalog.Everything(create.At.Dir))
	}
	return reply, nil
}

// endCreateLocked ends a change that makes a claimed file, and ends the claim if that has failed.
func (c *claimer) endCreateLocked(ch *change, added *claims.Claim) error {
	err := c.changer.endLocked(ch)
	switch current := c.claims.Get(added.Node, added.ID); {
	case current == nil: // the claim ended during the commit, perhaps before the file existed
		c.cleanup.Add(added.File)
	case err != nil && current == added:
		c.keeper.removeLocked(added)
	}
	return err
}

// claimExisting waits for a claim's turn at a file, and then grants it.
func (c *claimer) claimExisting(caller sessions.Caller, want proto.Claim) (reply proto.NamesReply, err error) {
	if err := c.awaitEarlierWriters(caller, want); err != nil {
		return reply, err
	}
	var refusal error
	err = c.await(caller, proto.PollWait, func() <-chan struct{} {
		if c.mustWaitLocked(caller.Node.ID, want) {
			return c.waiters.next(want.File)
		}
		if refusal = c.grantLocked(caller, want); refusal == nil {
			reply = c.replyLocked(caller, want.File, catalog.Self(want.File))
		}
		return nil
	})
	return reply, cmp.Or(err, refusal)
}

// awaitEarlierWriters returns once the tables show every draft and every close that came
// before a new claim.
func (c *claimer) awaitEarlierWriters(caller sessions.Caller, want proto.Claim) error {
	c.mu.Lock()
	err, renewal := c.admitLocked(caller, want), c.claims.Get(caller.Node.ID, want.ID) != nil
	e := c.catalog.Get(catalog.Self(want.File))
	closing := e != nil && mayBeClosed(c.claims, e)
	c.mu.Unlock()
	if err != nil || renewal {
		return err
	}
	if e != nil && e.FirstPut { // the node that is writing it may not have reported yet
		if err := c.awaitStage(caller, c.tookOver); err != nil {
			return err
		}
	} else if !closing {
		return nil
	}
	return c.drafts.awaitCloses(caller, want.File)
}

// admitLocked says why a node may not have a claim, whatever the state of the file.
func (c *claimer) admitLocked(caller sessions.Caller, want proto.Claim) error {
	if err := caller.Check(); err != nil {
		return err
	}
	// A drain waits for the files that are open, so their writers must be able to go on.
	if c.drains.Draining(caller.Node.ID) && !c.claims.ClaimedBy(want.File, caller.Node.ID) {
		return block.ErrNoSpace.Errorf("node %s is being drained, and takes no new blocks", caller.Node.Name)
	}
	return nil
}

// mustWaitLocked reports whether something must end before a claim can be decided.
func (c *claimer) mustWaitLocked(node block.NodeID, want proto.Claim) bool {
	switch e := c.catalog.Get(catalog.Self(want.File)); {
	case e == nil:
		return false
	case e.Pending != nil && c.claims.WriterOf(e.Ino, e.Pending.Version.ID) == nil:
		return true // its writer has gone, and the cleaner is about to publish it
	case c.leases.Changing(e.Key()):
		return true // the cleaner may be removing the file, because it had no claim
	}
	return !want.Try && c.claims.Get(node, want.ID) == nil && c.claims.Blocks(want)
}

// grantLocked grants a claim if its file is still the one that the draft was made from,
// and no other writer comes first.
func (c *claimer) grantLocked(caller sessions.Caller, want proto.Claim) error {
	if err := c.admitLocked(caller, want); err != nil {
		return err
	}
	node, now := caller.Node.ID, time.Now()
	e, renewal := c.catalog.Get(catalog.Self(want.File)), c.claims.Get(node, want.ID) != nil
	switch {
	case renewal && e == nil:
		return block.ErrNotFound
	case renewal:
	case e == nil || !hasBase(e, want):
		return block.ErrClaimLost.Errorf("the block was removed or replaced")
	case c.claims.Blocks(want) || want.Exclusive && want.Try && c.claims.IsAnothersTurn(want.File, node, now):
		return block.ErrLocked
	}
	if want.Exclusive && !renewal {
		c.claims.TakeTurn(want.File, node, now)
	}
	c.keeper.addLocked(node, want)
	if !want.Idle {
		c.waiters.wake(want.File) // the next in the queue must ask this claim's node to yield
	}
	return nil
}

// replyLocked answers a claim. The first key is where its file should be.
func (c *claimer) replyLocked(caller sessions.Caller, file block.Ino, keys ...catalog.Key) proto.NamesReply {
	reply := c.describer.describeLocked(caller, keys...)
	if first := reply.Names[0].Entry; (first == nil || first.Ino != file) && c.catalog.Get(catalog.Self(file)) != nil {
		reply = c.describer.describeLocked(caller, catalog.Self(file)) // it has been renamed already
	}
	if e := reply.Names[0].Entry; e != nil {
		reply.Advice.Peers = c.peersLocked(caller, e.Level, e.Version.ID)
	}
	reply.Advice.Pinned = c.catalog.Pinned(file)
	return reply
}

// peersLocked chooses the other nodes for the replicas of a version that is to follow a base.
func (c *claimer) peersLocked(caller sessions.Caller, level block.Level, base block.VersionID) []block.Node {
	if level.Replicas() <= 1 {
		return nil
	}
	return c.placer.chooseLocked(proto.PlaceRequest{Level: level, Have: []block.NodeID{caller.Node.ID}, Base: base}).Nodes
}

// awaitTurn returns when it is the caller's turn at a file. The first node in the queue has the
// file's writers asked to yield. After a while it fails with block.ErrLocked instead.
func (c *claimer) awaitTurn(caller sessions.Caller, file block.Ino) (proto.None, error) {
	node, asked := caller.Node.ID, map[*claims.Claim]bool{}
	err := c.await(caller, proto.PollWait, func() <-chan struct{} {
		now, writers := time.Now(), c.claims.Writers(file)
		// If another of the node's programs has taken its turn, a place in the queue would go unused.
		if slices.ContainsFunc(writers, func(w *claims.Claim) bool { return w.Node == node }) {
			return c.waiters.next(file)
		}
		c.claims.RequestTurn(file, node, now)
		if c.claims.IsAnothersTurn(file, node, now) {
			return c.waiters.next(file)
		}
		if len(writers) == 0 {
			return nil
		}
		for _, w := range writers {
			if w.Try && !asked[w] {
				asked[w] = true
				c.drafts.askToYieldLocked(w)
			}
		}
		return c.waiters.next(file)
	})
	if errors.Is(err, block.ErrBusy) {
		err = block.ErrLocked
	}
	return proto.None{}, err
}

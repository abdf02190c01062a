package client

import (
	"context"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/client/session"
	"github.com/blockfs/blockfs/master/proto"
)

// Claims tells the leader of the node's open drafts, and publishes their versions. A put
// calls Defer, Create or Acquire, then Prepare, and then Release.
type Claims struct {
	session  *session.Session
	cache    *caches
	ids      *ids
	names    *Names
	held     *heldClaims
	creates  *creates
	releases *releaseQueue
}

// Defer is Create without a call, and returns a nil function if the node has no reservation on the
// name. The leader hears of the file with its Prepare, or when any other call needs it to, or
// when the function is called. That fails with proto.ErrNameLost if the file can never be made.
func (c *Claims) Defer(ctx context.Context, claim proto.Claim, create *catalog.Create) (_ proto.View, _ proto.Advice, send func(context.Context) error) {
	added, view, advice := c.creates.add(claim, create, func(key catalog.Key) (*catalog.Entry, error) {
		found, err := c.names.Lookup(ctx, key)
		return found.Entry, err
	})
	if added == nil {
		return proto.View{}, proto.Advice{}, nil
	}
	return view, advice, func(ctx context.Context) error { return c.creates.send(ctx, added) }
}

// Create makes a file and claims it, in one step. It returns the new file, and advice
// on storing its draft.
func (c *Claims) Create(ctx context.Context, claim proto.Claim, create *catalog.Create) (proto.View, proto.Advice, error) {
	end, err := c.creates.beginChange(ctx, create.At)
	if err != nil {
		return proto.View{}, proto.Advice{}, err
	}
	defer end()
	// The claim is recorded first. If the reply is lost, the next leader must not take
	// the file for abandoned.
	c.Update(claim)
	before := c.session.Current()
	req := proto.ClaimRequest{Claim: claim, Create: &catalog.Op{Create: create}, OpID: c.ids.next()}
	view, advice, err := callToChange(ctx, c.session, c.cache, proto.ClaimCall, req, req.OpID, req.Create.Touches())
	if err != nil {
		c.held.forget(claim.ID)
		if l := c.session.Current(); l == nil || l != before { // a registration may have told the leader of the claim
			c.session.Reregister()
		}
	} else if view.Entry != nil {
		c.creates.noteAdvice(view.Level, advice.Peers)
	}
	return view, advice, err
}

// Acquire claims a file that exists, waiting for its turn if the claim is exclusive. It
// returns the file as it then is, and advice on storing the draft.
func (c *Claims) Acquire(ctx context.Context, claim proto.Claim) (view proto.View, advice proto.Advice, err error) {
	if _, err := c.creates.settle(ctx, catalog.Self(claim.File)); err != nil {
		return view, advice, err
	}
	err = c.session.Retry(ctx, func(l *session.Link) error {
		view, advice, err = callCachedOnce(l, c.cache, proto.ClaimCall, proto.ClaimRequest{Claim: claim}, nil)
		if err != nil {
			return err
		}
		return c.held.updateIfAlive(l, claim)
	})
	return view, advice, err
}

// Update records a claim as it is now, for the node's next registration. It makes no call.
func (c *Claims) Update(claim proto.Claim) { c.held.update(claim) }

// AwaitTurn returns when it is this node's turn to claim a file. After a short while it
// fails with block.ErrLocked.
func (c *Claims) AwaitTurn(ctx context.Context, file block.Ino) error {
	_, err := session.Call(ctx, c.session, proto.AwaitTurnCall, file)
	return err
}

// IsOpen makes a proto.IsOpenCall.
func (c *Claims) IsOpen(ctx context.Context, file block.Ino) (bool, error) {
	return session.Call(ctx, c.session, proto.IsOpenCall, file)
}

// Prepare makes a claimed draft's version pending. After block.ErrClaimLost, the caller
// must claim the draft again, with a new version id.
func (c *Claims) Prepare(ctx context.Context, claim proto.Claim, prepare catalog.Prepare, holders map[block.NodeID]block.Copy) error {
	for _, create := range c.creates.table.At(catalog.Self(claim.File)) {
		if sent, err := c.creates.put(ctx, create, claim, &prepare, holders); sent {
			return err
		}
	}
	req := proto.PrepareRequest{Claim: claim.ID, Op: catalog.Op{Prepare: &prepare}, OpID: c.ids.next(), Holders: holders}
	_, _, err := callToChange(ctx, c.session, c.cache, proto.PrepareCall, req, req.OpID, req.Op.Touches())
	return err
}

// Withdraw takes back a claim's pending version, and keeps the claim. It reports whether
// the leader had already published that version, because it took the node for dead.
func (c *Claims) Withdraw(ctx context.Context, claim proto.Claim) (published bool, err error) {
	return c.resolve(ctx, claim, false)
}

// Publish publishes a claim's pending version, and keeps the claim.
func (c *Claims) Publish(ctx context.Context, claim proto.Claim) error {
	_, err := c.resolve(ctx, claim, true)
	return err
}

func (c *Claims) resolve(ctx context.Context, claim proto.Claim, publish bool) (published bool, err error) {
	c.Update(claim)
	if _, err := c.creates.settle(ctx, catalog.Self(claim.File)); err != nil {
		return false, err
	}
	req := resolveRequest(claim, publish)
	view, _, err := callCached(ctx, c.session, c.cache, proto.ResolveCall, req, req.Op.Touches())
	return view.Entry != nil && view.Version.ID == claim.Version, err
}

// Release ends a claim, and publishes or withdraws its pending version if it has one.
// If the call fails, the next registration ends the claim, and the leader then publishes
// that version by itself. In a burst of puts it returns at once: see releaseQueue.
func (c *Claims) Release(ctx context.Context, claim proto.Claim, publish bool) error {
	if publish && c.releases.add(claim) {
		return nil
	}
	if _, err := c.creates.settle(ctx, catalog.Self(claim.File)); err != nil {
		c.creates.abandon(claim.File, err)
	}
	return c.releaseNow(ctx, claim, publish)
}

func (c *Claims) releaseNow(ctx context.Context, claim proto.Claim, publish bool) error {
	req := resolveRequest(claim, publish)
	req.Release = true
	err := c.session.Retry(ctx, func(l *session.Link) error {
		if _, _, err := callCachedOnce(l, c.cache, proto.ResolveCall, req, req.Op.Touches()); err != nil {
			return err
		}
		return c.held.forgetIfAlive(l, claim.ID)
	})
	if err != nil {
		c.held.forget(claim.ID)
		c.session.Reregister()
	}
	return err
}

func resolveRequest(claim proto.Claim, publish bool) proto.ResolveRequest {
	op := catalog.Op{Resolve: &catalog.Resolve{Ino: claim.File, Version: claim.Version, Publish: publish}}
	return proto.ResolveRequest{Claim: claim.ID, Op: op, Flush: claim.Flush, Behind: claim.Behind}
}

// Drafts answers the leader's questions about a node's drafts.
type Drafts interface {
	// CloseState says whether the latest close of a draft was its last.
	CloseState(proto.CloseQuery) (proto.CloseState, error)
	// SyncState says what has become of the synced draft of a file.
	SyncState(block.Ino) (proto.SyncState, error)
	// PublishSynced is SyncState, after the draft has been published if it is open.
	PublishSynced(block.Ino) (proto.SyncState, error)
	// CatchUp publishes what a growing file has gained, and waits a moment for that.
	CatchUp(block.Ino)
	// Yield has a draft give up its file's turn, as soon as it can.
	Yield(block.Ino)
	// HasOpenOrKept reports whether a file has a draft that is open, or kept for recovery.
	HasOpenOrKept(block.Ino) bool
}

// ServeDrafts has a node answer the leader's questions about its drafts.
func ServeDrafts(endpoint *wire.Endpoint, drafts Drafts) {
	proto.CloseStateCall.Handle(endpoint, drafts.CloseState)
	proto.SyncStateCall.Handle(endpoint, drafts.SyncState)
	proto.PublishSyncedCall.Handle(endpoint, drafts.PublishSynced)
	proto.CatchUpCall.Handle(endpoint, func(file block.Ino) (proto.None, error) {
		drafts.CatchUp(file)
		return proto.None{}, nil
	})
	proto.YieldCall.Handle(endpoint, func(file block.Ino) (proto.None, error) {
		drafts.Yield(file)
		return proto.None{}, nil
	})
	proto.HasDraftCall.Handle(endpoint, func(file block.Ino) (bool, error) { return drafts.HasOpenOrKept(file), nil })
}

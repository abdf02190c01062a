package client

import (
	"context"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// Claim registers a draft, waiting for its turn if it is exclusive. It returns the
// file as it then is, and advice on storing the draft. With create, the file is
// made in the same step.
func (c *Client) Claim(ctx context.Context, claim proto.Claim, create *catalog.Create) (proto.View, proto.Advice, error) {
	if create == nil {
		return c.claimExisting(ctx, claim)
	}
	// If the answer is lost, the next master must not take the file for abandoned.
	c.Remember(claim)
	before, _ := c.current()
	op := &catalog.Op{ID: c.NewID(), Create: create}
	view, advice, err := ask(ctx, c, proto.ClaimCall, proto.ClaimRequest{Claim: claim, Create: op, OpID: op.ID}, op.Touches())
	if err != nil {
		c.dropClaim(claim)
		if l, _ := c.current(); l == nil || l != before { // a registration may have told the master of the claim
			c.registerAnew()
		}
	}
	return view, advice, err
}

func (c *Client) claimExisting(ctx context.Context, claim proto.Claim) (view proto.View, advice proto.Advice, err error) {
	err = c.persist(ctx, func(l *link) error {
		view, advice, err = askOn(c, l, proto.ClaimCall, proto.ClaimRequest{Claim: claim}, nil)
		if err == nil && !c.rememberOn(l, claim) {
			return block.ErrUnregistered
		}
		return err
	})
	return view, advice, err
}

// rememberOn is Remember, unless a link has been replaced. The registration for the
// next may lack the claim, and so end it.
func (c *Client) rememberOn(l *link, claim proto.Claim) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.link == l {
		c.claims[claim.ID] = claim
	}
	return c.link == l
}

// dropClaim leaves a claim out of the next registration, which then ends it.
func (c *Client) dropClaim(claim proto.Claim) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.claims, claim.ID)
}

// Remember records a claim as it is now, for the node's next registration.
func (c *Client) Remember(claim proto.Claim) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.claims[claim.ID] = claim
}

// WatchClaims returns when it is this node's turn at a file, or block.ErrLocked after a short while.
func (c *Client) WatchClaims(ctx context.Context, file block.Ino) error {
	_, err := call(ctx, c, proto.WatchClaimsCall, file)
	return err
}

// Place chooses nodes for replicas.
func (c *Client) Place(ctx context.Context, p proto.PlaceRequest) (proto.PlaceReply, error) {
	return call(ctx, c, proto.PlaceCall, p)
}

// Prepare makes a claimed draft's version pending. After block.ErrClaimLost,
// claim the draft again for a new version id.
func (c *Client) Prepare(ctx context.Context, claim proto.Claim, prepare catalog.Prepare, holders map[block.NodeID]block.Copy) error {
	op := catalog.Op{ID: c.NewID(), Prepare: &prepare}
	_, _, err := ask(ctx, c, proto.PrepareCall, proto.PrepareRequest{Claim: claim.ID, Op: op, OpID: op.ID, Holders: holders}, op.Touches())
	return err
}

// Withdraw takes back the claim's pending version, and keeps the claim. It
// reports whether the master had published that version, taking the node for dead.
func (c *Client) Withdraw(ctx context.Context, claim proto.Claim) (published bool, err error) {
	c.Remember(claim)
	req := resolveRequest(claim, false, false)
	view, _, err := ask(ctx, c, proto.ResolveCall, req, req.Op.Touches())
	return view.Entry != nil && view.Version.ID == claim.Version, err
}

// Release ends a claim, publishing or withdrawing its pending version if it has
// one. If the master cannot be reached, it publishes that version by itself.
func (c *Client) Release(ctx context.Context, claim proto.Claim, publish bool) error {
	req := resolveRequest(claim, publish, true)
	err := c.persist(ctx, func(l *link) error {
		_, _, err := askOn(c, l, proto.ResolveCall, req, req.Op.Touches())
		if err == nil && !c.dropClaimOn(l, claim) {
			return block.ErrUnregistered
		}
		return err
	})
	if err != nil {
		c.dropClaim(claim)
		c.registerAnew()
	}
	return err
}

// dropClaimOn is dropClaim, unless a link has been replaced. The registration for
// the next may have given the claim back to the master.
func (c *Client) dropClaimOn(l *link, claim proto.Claim) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.link == l {
		delete(c.claims, claim.ID)
	}
	return c.link == l
}

func resolveRequest(c proto.Claim, publish, release bool) proto.ResolveRequest {
	return proto.ResolveRequest{Claim: c.ID, Op: catalog.Op{Settle: &catalog.Settle{Ino: c.File, Version: c.Version, Publish: publish}}, Release: release, Flush: c.Flush}
}

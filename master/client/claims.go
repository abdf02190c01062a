package client

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/client/session"
	"github.com/blockfs/blockfs/master/proto"
)

// Claims tells the leader of the node's open drafts, and publishes their versions. A put
// calls Create or Acquire, then Prepare, and then Release.
//
// A registration replaces all of the node's claims at the leader with those recorded
// here. So a call that starts or ends a claim counts only if its link is still alive when
// the record is changed. Otherwise a registration may have undone it, and it is repeated.
type Claims struct {
	session *session.Session
	cache   *caches
	ids     *ids

	mu   sync.Mutex
	held map[uint64]proto.Claim // by id
}

func newClaims(s *session.Session, cache *caches, ids *ids) *Claims {
	return &Claims{session: s, cache: cache, ids: ids, held: map[uint64]proto.Claim{}}
}

// Create makes a file and claims it, in one step. It returns the new file, and advice
// on storing its draft.
func (c *Claims) Create(ctx context.Context, claim proto.Claim, create *catalog.Create) (proto.View, proto.Advice, error) {
	// The claim is recorded first. If the reply is lost, the next leader must not take
	// the file for abandoned.
	c.Update(claim)
	before := c.session.Current()
	req := proto.ClaimRequest{Claim: claim, Create: &catalog.Op{Create: create}, OpID: c.ids.next()}
	view, advice, err := callCached(ctx, c.session, c.cache, proto.ClaimCall, req, req.Create.Touches())
	if err != nil {
		c.forget(claim)
		if l := c.session.Current(); l == nil || l != before { // a registration may have told the leader of the claim
			c.session.Reregister()
		}
	}
	return view, advice, err
}

// Acquire claims a file that exists, waiting for its turn if the claim is exclusive. It
// returns the file as it then is, and advice on storing the draft.
func (c *Claims) Acquire(ctx context.Context, claim proto.Claim) (view proto.View, advice proto.Advice, err error) {
	err = c.session.Retry(ctx, func(l *session.Link) error {
		view, advice, err = callCachedOnce(l, c.cache, proto.ClaimCall, proto.ClaimRequest{Claim: claim}, nil)
		if err != nil {
			return err
		}
		return c.recordIfAlive(l, func() { c.held[claim.ID] = claim })
	})
	return view, advice, err
}

// Update records a claim as it is now, for the node's next registration. It makes no call.
func (c *Claims) Update(claim proto.Claim) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held[claim.ID] = claim
}

// AwaitTurn returns when it is this node's turn to claim a file. After a short while it
// fails with block.ErrLocked.
func (c *Claims) AwaitTurn(ctx context.Context, file block.Ino) error {
	_, err := session.Call(ctx, c.session, proto.AwaitTurnCall, file)
	return err
}

// Prepare makes a claimed draft's version pending. After block.ErrClaimLost, the caller
// must claim the draft again, with a new version id.
func (c *Claims) Prepare(ctx context.Context, claim proto.Claim, prepare catalog.Prepare, holders map[block.NodeID]block.Copy) error {
	req := proto.PrepareRequest{Claim: claim.ID, Op: catalog.Op{Prepare: &prepare}, OpID: c.ids.next(), Holders: holders}
	_, _, err := callCached(ctx, c.session, c.cache, proto.PrepareCall, req, req.Op.Touches())
	return err
}

// Withdraw takes back a claim's pending version, and keeps the claim. It reports whether
// the leader had already published that version, because it took the node for dead.
func (c *Claims) Withdraw(ctx context.Context, claim proto.Claim) (published bool, err error) {
	c.Update(claim)
	req := resolveRequest(claim, false)
	view, _, err := callCached(ctx, c.session, c.cache, proto.ResolveCall, req, req.Op.Touches())
	return view.Entry != nil && view.Version.ID == claim.Version, err
}

// Release ends a claim, and publishes or withdraws its pending version if it has one.
// If the call fails, the next registration ends the claim, and the leader then publishes
// that version by itself.
func (c *Claims) Release(ctx context.Context, claim proto.Claim, publish bool) error {
	req := resolveRequest(claim, publish)
	req.Release = true
	err := c.session.Retry(ctx, func(l *session.Link) error {
		if _, _, err := callCachedOnce(l, c.cache, proto.ResolveCall, req, req.Op.Touches()); err != nil {
			return err
		}
		return c.recordIfAlive(l, func() { delete(c.held, claim.ID) })
	})
	if err != nil {
		c.forget(claim)
		c.session.Reregister()
	}
	return err
}

func resolveRequest(claim proto.Claim, publish bool) proto.ResolveRequest {
	op := catalog.Op{Resolve: &catalog.Resolve{Ino: claim.File, Version: claim.Version, Publish: publish}}
	return proto.ResolveRequest{Claim: claim.ID, Op: op, Flush: claim.Flush}
}

// recordIfAlive runs record under c.mu, or fails if the link has ended. The next
// registration takes its snapshot after the link ends, and so sees what was recorded.
func (c *Claims) recordIfAlive(l *session.Link, record func()) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if l.Context().Err() != nil {
		return block.ErrUnregistered
	}
	record()
	return nil
}

// forget leaves a claim out of the next registration, which then ends it.
func (c *Claims) forget(claim proto.Claim) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.held, claim.ID)
}

// snapshot returns the claims to put in a registration.
func (c *Claims) snapshot() []proto.Claim {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.held))
}

// Drafts answers the leader's questions about a node's drafts.
type Drafts interface {
	// CloseState says whether the latest close of a draft was its last.
	CloseState(proto.CloseQuery) (proto.CloseState, error)
	// SyncState says what has become of the synced draft of a file.
	SyncState(block.Ino) (proto.SyncState, error)
}

// ServeDrafts has a node answer the leader's questions about its drafts.
func ServeDrafts(endpoint *wire.Endpoint, drafts Drafts) {
	proto.CloseStateCall.Handle(endpoint, drafts.CloseState)
	proto.SyncStateCall.Handle(endpoint, drafts.SyncState)
}

package client

import (
	"context"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/client/deferred"
	"github.com/blockfs/blockfs/master/client/namecache"
	"github.com/blockfs/blockfs/master/client/session"
	"github.com/blockfs/blockfs/master/proto"
)

// caches keeps the node's two caches of the catalog, its own and the kernel's, right
// across calls to the leader and revocations from it.
type caches struct {
	self   block.NodeID
	names  *namecache.Cache
	kernel *invalidator
	// deferred gets the reservations that come with replies.
	deferred *deferred.Table
	unsynced unsynced
}

func newCaches(self block.NodeID) *caches {
	names := namecache.New()
	return &caches{self: self, names: names, kernel: newInvalidator(names), deferred: deferred.New()}
}

// begin precedes a call whose reply may be cached. The leader does not revoke a node's
// own changes from it, so both caches forget the keys that the call will change: the
// entries of the names' directories in finish, and the rest here.
func (c *caches) begin(changes []catalog.Key) *namecache.Fill {
	fill := c.names.Begin(changes)
	if len(changes) > 0 {
		c.kernel.flush()
	}
	return fill
}

// finish caches a reply, and returns a view of its first name.
func (c *caches) finish(fill *namecache.Fill, names []proto.NameInfo) proto.View {
	view := c.names.Finish(fill, names)
	if c.names.Shrink() || fill.HasParents() {
		c.kernel.flush()
	}
	return view
}

// finishListing caches a whole directory.
func (c *caches) finishListing(fill *namecache.Fill, dir block.Ino, listing proto.NamesReply) {
	c.names.FinishListing(fill, dir, listing)
	if c.names.Shrink() {
		c.kernel.flush()
	}
}

// revoke answers proto.RevokeCall. The name cache forgets first, so that the kernel cannot
// be filled from it again. After a failure, the leader waits for the lease to end instead.
func (c *caches) revoke(req proto.RevokeRequest) (proto.RevokeReply, error) {
	if req.Node != c.self {
		return proto.RevokeReply{}, block.ErrRefused
	}
	c.names.Unlist(req.Unlist)
	reply, err := c.kernel.revoke(req.Names, c.names.Revoke(req.Names))
	c.names.NoteReleased(reply.Released)
	return reply, err
}

// callCached makes a call whose reply may be cached, and repeats it as Session.Retry does.
// It returns a view of the reply's first name. The call may change the keys in changes.
func callCached[Req any](ctx context.Context, s *session.Session, c *caches, m proto.SessionMethod[Req, proto.NamesReply], req Req, changes []catalog.Key) (view proto.View, advice proto.Advice, err error) {
	err = s.Retry(ctx, func(l *session.Link) error {
		view, advice, err = callCachedOnce(l, c, m, req, changes)
		return err
	})
	return view, advice, err
}

// callToChange is callCached for a call that makes the transaction with an id, which it notes as unsynced.
func callToChange[Req any](ctx context.Context, s *session.Session, c *caches, m proto.SessionMethod[Req, proto.NamesReply], req Req, id uint64, changes []catalog.Key) (view proto.View, advice proto.Advice, err error) {
	err = s.Retry(ctx, func(l *session.Link) error {
		if view, advice, err = callCachedOnce(l, c, m, req, changes); err != nil {
			return err
		}
		change := acknowledged{id: id, keys: changes}
		if view.Entry != nil {
			change.file = view.Ino
		}
		return c.unsynced.note(l, change)
	})
	return view, advice, err
}

// callCachedOnce is one attempt of callCached.
func callCachedOnce[Req any](l *session.Link, c *caches, m proto.SessionMethod[Req, proto.NamesReply], req Req, changes []catalog.Key) (proto.View, proto.Advice, error) {
	fill := c.begin(changes)
	reply, err := session.CallOnce(l, m, proto.CallTimeout, req)
	if session.IsLinkFailure(err) {
		// The change may still take effect. Once the fill has finished, nothing keeps
		// other replies about its keys out of the cache, so the lease must end first.
		l.End()
	}
	if reply.Reservation != nil {
		c.deferred.Grant(l.Context(), *reply.Reservation, time.Now())
	}
	return c.finish(fill, reply.Names), reply.Advice, err
}

package client

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/client/deferred"
	"github.com/blockfs/blockfs/master/client/session"
	"github.com/blockfs/blockfs/master/proto"
)

// adviceLife is how long the leader's advice on one put also serves for the next.
const adviceLife = time.Second

// samePeersFor is how long a burst of puts keeps to the same peers, though the leader suggests
// others each time. A peer that is kept busy stores a small replica much faster than an idle one.
const samePeersFor = 100 * time.Millisecond

// creates defers the creates that the node has reservations for, and sends them. A deferred
// file is in the name cache like any other. So only calls to the leader need to know of it,
// and each first calls settle for the keys that it uses.
type creates struct {
	self     block.NodeID
	session  *session.Session
	cache    *caches
	table    *deferred.Table
	held     *heldClaims
	releases *releaseQueue

	advice atomic.Pointer[peerAdvice]
}

// peerAdvice is where the leader last said that a new file's replicas should go.
type peerAdvice struct {
	level block.Level
	peers []block.Node
	given time.Time
}

func (c *creates) noteAdvice(level block.Level, peers []block.Node) {
	last := c.advice.Load()
	if level.Replicas() > 1 && (last == nil || last.level != level || time.Since(last.given) > samePeersFor) {
		c.advice.Store(&peerAdvice{level, peers, time.Now()})
	}
}

// add makes a file on this node alone, or returns nil if the leader must be asked. The function
// finds the directories that the file inherits from.
func (c *creates) add(claim proto.Claim, create *catalog.Create, find func(catalog.Key) (*catalog.Entry, error)) (*deferred.Create, proto.View, proto.Advice) {
	var view proto.View
	now := time.Now()
	if !c.table.NoteCreate(create.At, now) {
		return nil, view, proto.Advice{}
	}
	e, err := create.Inherit(now.UnixNano(), find)
	if err != nil {
		return nil, view, proto.Advice{}
	}
	advice, ok := c.advise(e, find, now)
	if !ok {
		return nil, view, advice
	}
	c.held.update(claim) // first, since another goroutine may send the create at once
	added := c.table.Add(claim, e, now, func() (absent bool) {
		view, absent = c.cache.names.Amend(nil, e)
		return absent
	})
	if added == nil {
		c.held.forget(claim.ID)
		return nil, view, advice
	}
	c.cache.names.Touch(e.Parent, e.Ctime)
	c.cache.kernel.flush()
	return added, view, advice
}

// advise says what the leader would have, or reports false if only the leader can.
func (c *creates) advise(e *catalog.Entry, find func(catalog.Key) (*catalog.Entry, error), now time.Time) (advice proto.Advice, ok bool) {
	if e.Level.Replicas() > 1 {
		last := c.advice.Load()
		if last == nil || last.level != e.Level || now.Sub(last.given) > adviceLife {
			return advice, false
		}
		advice.Peers = last.peers
	}
	pinned, err := catalog.Nearest(e.Parent, catalog.IsPinned, find)
	advice.Pinned = pinned != nil
	return advice, err == nil
}

// setAttr changes a file whose create has not been sent, and reports false for any other.
func (c *creates) setAttr(set *catalog.SetAttr) (view proto.View, ok bool) {
	ok = c.table.Amend(set.Ino, func(old *catalog.Entry) *catalog.Entry {
		amended := new(*old)
		set.ApplyTo(&amended.Inode, time.Now().UnixNano())
		view, _ = c.cache.names.Amend(old, amended)
		return view.Entry
	})
	if ok {
		c.cache.kernel.flush()
	}
	return view, ok
}

// settle brings the leader up to date on the files that some keys lead to, and reports whether
// there was anything to send. A file that cannot be made is its writer's concern, not the caller's.
func (c *creates) settle(ctx context.Context, keys ...catalog.Key) (sent bool, err error) {
	found := c.table.At(keys...)
	if err := c.sendAll(ctx, found); err != nil {
		return false, err
	}
	return c.releases.hurry(keys) || len(found) > 0, nil
}

// beginChange is settle for a call that changes some keys. No create is deferred under
// them until the caller ends the change.
func (c *creates) beginChange(ctx context.Context, keys ...catalog.Key) (end func(), _ error) {
	c.table.BeginChange(keys)
	end = func() { c.table.EndChange(keys) }
	if _, err := c.settle(ctx, keys...); err != nil {
		end()
		return nil, err
	}
	return end, nil
}

// abandon gives up the create of a file whose draft has ended, if it is still deferred.
func (c *creates) abandon(file block.Ino, cause error) {
	for _, create := range c.table.At(catalog.Self(file)) {
		if c.awaitTurn(create).Entry != nil {
			c.table.EndSend(create, cause)
		}
	}
}

func (c *creates) sendAll(ctx context.Context, all []*deferred.Create) error {
	if len(all) == 0 {
		return nil
	}
	var calls errgroup.Group
	for _, create := range all {
		calls.Go(func() error {
			if err := c.send(ctx, create); !errors.Is(err, proto.ErrNameLost) {
				return err
			}
			return nil
		})
	}
	return calls.Wait()
}

// awaitTurn returns the right to send a create, or else a turn with no entry once it is done.
func (c *creates) awaitTurn(create *deferred.Create) deferred.Turn {
	for {
		turn := c.table.BeginSend(create)
		if turn.Wait == nil {
			return turn
		}
		<-turn.Wait
	}
}

// send has the leader make a file and grant its claim, unless that has been done. After
// proto.ErrNameLost it never will. After any other failure the create stays deferred.
func (c *creates) send(ctx context.Context, create *deferred.Create) error {
	turn := c.awaitTurn(create)
	if turn.Entry == nil {
		return turn.Failure
	}
	op := catalog.Op{Create: catalog.DeferredCreate(turn.Entry)}
	err := c.session.Retry(ctx, func(l *session.Link) error {
		req := proto.ClaimRequest{Claim: c.held.get(turn.Claim), Create: &op, OpID: op.Create.DeferredID(), Lapsed: c.table.BeginAttempt(create)}
		if _, _, err := callCachedOnce(l, c.cache, proto.ClaimCall, req, op.Touches()); err != nil {
			return err
		}
		return c.cache.unsynced.note(l, acknowledged{req.OpID, op.Touches(), op.Create.Ino})
	})
	return c.endSend(create, turn, err)
}

// put sends a file's create along with its first version, and any releases that are waiting. It
// reports false if the create had been sent already.
func (c *creates) put(ctx context.Context, create *deferred.Create, claim proto.Claim, prepare *catalog.Prepare, holders map[block.NodeID]block.Copy) (sent bool, err error) {
	turn := c.awaitTurn(create)
	if turn.Entry == nil {
		return turn.Failure != nil, turn.Failure
	}
	if turn.Lapsed { // if the leader has had the create alone, it would take the put for a repeat
		c.table.Retain(create)
		return true, block.ErrClaimLost
	}
	req := proto.PutRequest{Claim: claim, Create: catalog.DeferredCreate(turn.Entry), Prepare: prepare, Holders: holders}
	c.releases.expect(claim, turn.Entry.Key())
	began := time.Now()
	err = c.session.Retry(ctx, func(l *session.Link) error {
		req.Lapsed = c.table.BeginAttempt(create)
		return c.putOnce(l, req)
	})
	c.releases.putEnded(time.Since(began))
	if err != nil {
		c.releases.forget(claim.File)
	}
	if errors.Is(err, block.ErrClaimLost) { // the file is still to be made, and its version stored again
		c.table.Retain(create)
		return true, err
	}
	return true, c.endSend(create, turn, err)
}

func (c *creates) putOnce(l *session.Link, req proto.PutRequest) error {
	var carried []*release
	if !req.Lapsed { // the leader ignores those of a call that may be a repeat
		carried = c.releases.take()
	}
	changes := []catalog.Key{req.Create.At, catalog.Self(req.Create.At.Dir), catalog.Self(req.Create.Ino)}
	put := acknowledged{id: req.Create.DeferredID(), keys: changes} // without the releases, which the leader would make again by itself
	for _, r := range carried {
		req.Releases, changes = append(req.Releases, r.Release), append(changes, catalog.Self(r.File))
	}
	_, advice, err := callCachedOnce(l, c.cache, proto.PutCall, req, changes)
	c.releases.carried(l, carried, err)
	if err != nil {
		return err
	}
	if !req.Lapsed {
		c.noteAdvice(req.Prepare.Pending.Version.Level, advice.Peers)
	}
	return c.cache.unsynced.note(l, put)
}

// endSend records the outcome of a call that carried a create, and returns the error for its writer.
func (c *creates) endSend(create *deferred.Create, turn deferred.Turn, err error) error {
	switch {
	case err == nil:
	case session.IsLinkFailure(err) || errors.Is(err, block.ErrBusy) || errors.Is(err, block.ErrInterrupted):
		c.table.Retain(create)
		return err
	default:
		err = fmt.Errorf("%w: %v", proto.ErrNameLost, err) //nolint:errorlint // the cause's kind, such as a missing file, must not pass for this one's
		c.held.forget(turn.Claim)
	}
	c.table.EndSend(create, err)
	return err
}

// recall answers proto.RecallCall.
func (c *creates) recall(req proto.RecallRequest) (proto.None, error) {
	l := c.session.Current()
	switch {
	case req.Node != c.self:
		return proto.None{}, block.ErrRefused
	case l == nil || l.Epoch() != req.Epoch: // the node is registering, and the leader will ask again
		time.Sleep(retryDelay)
		return proto.None{}, block.ErrBusy
	}
	c.table.Recall(l.Context(), req.Reservations)
	var found []*deferred.Create
	for _, r := range req.Reservations {
		found = append(found, c.table.At(r.Key)...)
	}
	sent := make(chan error, 1)
	go func() { sent <- c.sendAll(context.Background(), found) }()
	select {
	case err := <-sent:
		if err == nil {
			return proto.None{}, nil
		}
	case <-time.After(proto.PollWait):
	}
	return proto.None{}, block.ErrBusy
}

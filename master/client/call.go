package client

import (
	"context"
	"errors"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// callOn makes one attempt at a call.
func callOn[Req, Rep any](c *Client, l *link, m proto.SessionMethod[Req, Rep], timeout time.Duration, req Req) (Rep, error) {
	return m.CallContext(l.life, c.cfg.Endpoint, l.addr, timeout, proto.InEpoch[Req]{Epoch: l.epoch, Body: req})
}

// call repeats a call until it has an answer: see persist.
func call[Req, Rep any](ctx context.Context, c *Client, m proto.SessionMethod[Req, Rep], req Req) (Rep, error) {
	return callWithin(ctx, c, m, proto.CallTimeout, req)
}

func callWithin[Req, Rep any](ctx context.Context, c *Client, m proto.SessionMethod[Req, Rep], timeout time.Duration, req Req) (reply Rep, err error) {
	err = c.persist(ctx, func(l *link) error {
		reply, err = callOn(c, l, m, timeout, req)
		return err
	})
	return reply, err
}

// ask is call for an answer that can be cached. The keys are those that the call
// may change.
func ask[Req any](ctx context.Context, c *Client, m proto.SessionMethod[Req, proto.NamesReply], req Req, changes []catalog.Key) (view proto.View, advice proto.Advice, err error) {
	err = c.persist(ctx, func(l *link) error {
		view, advice, err = askOn(c, l, m, req, changes)
		return err
	})
	return view, advice, err
}

func askOn[Req any](c *Client, l *link, m proto.SessionMethod[Req, proto.NamesReply], req Req, changes []catalog.Key) (proto.View, proto.Advice, error) {
	f := c.cache.begin(changes)
	reply, err := callOn(c, l, m, proto.CallTimeout, req)
	if isLinkFailure(err) {
		c.unlink(l) // before finish: the change may yet happen, so no other answer is safe to cache
	}
	return c.cache.finish(f, reply.Names), reply.Advice, err
}

func isLinkFailure(err error) bool {
	return errors.Is(err, block.ErrUnreachable) || errors.Is(err, block.ErrUnregistered) || errors.Is(err, block.ErrRefused)
}

// persist repeats an attempt while the master is away or busy, until the timeout.
// The context is checked only between attempts: most interrupts are signals that
// the caller does not care about, and should not fail a call that is going well.
func (c *Client) persist(ctx context.Context, attempt func(*link) error) error {
	deadline := time.Now().Add(c.cfg.Timeout)
	// An attempt that got no answer may have taken effect, and an interrupted caller
	// would repeat it as a new operation. So after one, interrupts are ignored for
	// as long as a failover takes.
	var deafUntil time.Time
	interrupted := func() bool { return ctx.Err() != nil && time.Now().After(deafUntil) }
	for {
		l, err := c.awaitLink(deadline, interrupted)
		if err != nil {
			return err
		}
		switch err = attempt(l); {
		case isLinkFailure(err):
			c.unlink(l)
			if errors.Is(err, block.ErrUnreachable) && deafUntil.IsZero() {
				deafUntil = time.Now().Add(proto.DeadAfter)
			}
		case !errors.Is(err, block.ErrBusy):
			return err
		case interrupted():
			return block.ErrInterrupted
		}
		if time.Now().After(deadline) {
			return err
		}
	}
}

// awaitLink returns the link, once there is one.
func (c *Client) awaitLink(deadline time.Time, interrupted func() bool) (*link, error) {
	for {
		l, linked := c.current()
		if l != nil {
			return l, nil
		}
		select {
		case <-linked:
		case <-c.stopped:
			return nil, block.ErrUnreachable.Errorf("the node is stopping")
		case <-time.After(min(proto.PollWait, time.Until(deadline))):
			if interrupted() {
				return nil, block.ErrInterrupted
			}
			if !time.Now().Before(deadline) {
				return nil, block.ErrUnreachable.Errorf("no master has answered for %s", c.cfg.Timeout)
			}
		}
	}
}

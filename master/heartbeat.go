package master

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// reportDelay gathers changes to copies into one report.
const reportDelay = 10 * time.Millisecond

var errNoMaster = block.ErrUnreachable.Errorf("no master is among the live nodes")

// registerFirst waits, up to the timeout, for a master that will have the node.
func (c *Client) registerFirst(ctx context.Context) error {
	deadline := time.Now().Add(c.cfg.Timeout)
	for {
		err := c.register()
		if !isLinkFailure(err) || errors.Is(err, block.ErrRefused) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("cannot reach the cluster's master: %w", err)
		}
		if !pause(ctx, retryDelay) {
			return ctx.Err()
		}
	}
}

// register starts an epoch, and reports every claim and copy.
func (c *Client) register() error {
	c.beating.Lock()
	defer c.beating.Unlock()
	addr, found := c.cfg.Master()
	if !found {
		return errNoMaster
	}
	c.locking.Lock()
	c.mu.Lock()
	req := registration{
		Node: c.cfg.Self, UID: uint32(os.Geteuid()), GID: uint32(os.Getegid()),
		LastRun: max(c.cfg.LastRun, c.Run()), Starting: c.Run() == 0,
		Claims: slices.Collect(maps.Values(c.claims)),
		Locks:  slices.Concat(slices.Collect(maps.Values(c.locks))...),
	}
	c.mu.Unlock()
	c.locking.Unlock()
	reply, err := registerCall.Call(c.cfg.Endpoint, addr, callTimeout, req)
	if err != nil {
		return err
	}
	if req.Starting {
		c.lastID.Store(reply.Run << catalog.RunShift)
	}
	c.cache.reset()
	l := link{addr, reply.Epoch}
	if _, err := c.report(l, c.cfg.Holdings.All); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.link = l
	close(c.linked)
	return nil
}

// report sends a heartbeat, in as many calls as its copies take, and renews the lease.
func (c *Client) report(l link, holdings func() ([]block.Copy, block.Digest)) (orders, error) {
	copies, digest := holdings()
	for {
		n := min(len(copies), maxCopiesPerCall)
		beat := heartbeat{Copies: copies[:n], More: n < len(copies), Digest: digest, Load: c.cfg.Load()}
		asked := time.Now()
		reply, err := callOn(c, l, heartbeatCall, callTimeout, beat)
		if err != nil {
			return reply, err
		}
		c.cache.renew(asked.Add(leaseTerm))
		if copies = copies[n:]; !beat.More {
			return reply, nil
		}
	}
}

// beat reports what has changed, if the node is registered.
func (c *Client) beat() (orders, error) {
	c.beating.Lock()
	defer c.beating.Unlock()
	l, _ := c.current()
	if l.epoch == 0 {
		return orders{}, block.ErrUnregistered
	}
	reply, err := c.report(l, c.cfg.Holdings.Changes)
	if err != nil {
		c.unlink(l)
	}
	return reply, err
}

func (c *Client) keepAlive(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.expired:
			c.registerAgain(ctx)
		case <-c.cfg.Holdings.Changed():
			pause(ctx, reportDelay)
		case <-time.After(heartbeatInterval):
		}
		// Deleting files can take longer than a lease, so another goroutine does
		// it. If that one is busy, the master will give the orders again.
		if reply, err := c.beat(); err == nil && reply.count() > 0 {
			select {
			case c.orders <- reply:
			default:
			}
		}
	}
}

func (c *Client) registerAgain(ctx context.Context) {
	// Registering ends the old leases, which the mirror may still be relying on.
	pause(ctx, time.Until(c.mirror().NamesUntil(AnyDir)))
	var logged block.Kind
	for err := c.register(); err != nil; err = c.register() {
		if kind := block.KindOf(err); kind != logged && !errors.Is(err, block.ErrUnregistered) {
			c.cfg.Log.Warn("lost the master; trying again", "error", err)
			logged = kind
		}
		if !pause(ctx, retryDelay) {
			return
		}
	}
}

func (c *Client) obey(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case given := <-c.orders:
			c.carryOut(given)
		}
	}
}

func (o orders) count() int { return len(o.Drop) + len(o.Pin) }

func (c *Client) carryOut(o orders) {
	c.cfg.Holdings.Drop(o.Drop...)
	c.cfg.Holdings.Pin(o.Pin...)
}

// Report brings the master up to date with this node's copies now, and carries
// out its orders. Where it fails, the next registration makes up.
func (c *Client) Report() {
	for reply, err := c.beat(); err == nil && reply.count() > 0; reply, err = c.beat() {
		if c.carryOut(reply); reply.count() < maxCopiesPerCall {
			_, _ = c.beat()
			return
		}
	}
}

// ReportEvictions returns once the names have gone whose last copy this node
// has evicted.
func (c *Client) ReportEvictions(ctx context.Context) error {
	c.Report()
	_, err := call(ctx, c, tidyCall, none{})
	return err
}

// Reclaim frees the space of all that has been removed, without the usual delay.
func (c *Client) Reclaim(ctx context.Context) error {
	c.Report()
	err := c.Sync(ctx)
	c.Report()
	return err
}

// pause sleeps, and reports whether the context is still good.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

package client

import (
	"context"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/bootclock"
	"github.com/blockfs/blockfs/internal/worker"
	"github.com/blockfs/blockfs/master/proto"
)

// reportDelay is the pause in which changes to copies gather into one report.
const reportDelay = 10 * time.Millisecond

// report sends a heartbeat, in as many calls as its copies take, and renews the
// lease. It needs c.beating.
func (c *Client) report(l *link, holdings func() ([]block.Copy, block.Digest)) (proto.Orders, error) {
	copies, digest := holdings()
	for {
		n := min(len(copies), proto.MaxCopiesPerCall)
		load, hung := c.load()
		beat := proto.HeartbeatRequest{Copies: copies[:n], More: n < len(copies), Digest: digest, Load: load, DiskHung: hung}
		asked := bootclock.Now()
		reply, err := callOn(c, l, proto.HeartbeatCall, proto.CallTimeout, beat)
		if err != nil {
			return proto.Orders{}, err
		}
		c.renew(l, asked, reply)
		copies = copies[n:]
		if !beat.More {
			return reply.Orders, nil
		}
	}
}

// renew takes in the answer to a heartbeat. The lease runs from when that was sent.
func (c *Client) renew(l *link, asked bootclock.Time, reply proto.HeartbeatReply) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.loseLocks(reply.LostLocks)
	c.locksUntil = asked.Add(proto.LeaseTerm - reply.LeaseCut)
	if l.life.Err() == nil && !reply.NoLease {
		c.cache.renew(c.locksUntil)
	}
	if durable := reply.Durable; c.known.Before(durable) {
		c.known = durable
	}
}

// beat reports what has changed, if the node is registered.
func (c *Client) beat() (proto.Orders, error) {
	if l, _ := c.current(); l == nil { // a registration may hold c.beating for long
		return proto.Orders{}, block.ErrUnregistered
	}
	c.beating.Lock()
	defer c.beating.Unlock()
	l, _ := c.current()
	if l == nil {
		return proto.Orders{}, block.ErrUnregistered
	}
	reply, err := c.report(l, c.cfg.Holdings.Changes)
	if err != nil {
		c.unlink(l)
	}
	return reply, err
}

// keepAlive is the worker that sends heartbeats, and registers again when the link
// is lost. It waits for neither the disk nor the kernel, since either may hang.
func (c *Client) keepAlive(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.expired:
			c.registerAgain(ctx)
		case <-c.cfg.Holdings.Changed():
			worker.Sleep(ctx, reportDelay)
		case <-time.After(proto.HeartbeatInterval):
		}
		c.loads.refresh(ctx.Done(), beatPatience)
		// Deleting files can take longer than a lease, so another goroutine does
		// it. If that one is busy, the master will give the orders again.
		if reply, err := c.beat(); err == nil && reply.Count() > 0 {
			worker.Offer(c.orders, reply)
		}
	}
}

// Report brings the master up to date with this node's copies now, and carries out
// its orders. A failure needs no handling, since the next registration reports
// everything.
func (c *Client) Report() {
	for reply, err := c.freshBeat(); err == nil && reply.Count() > 0; reply, err = c.freshBeat() {
		if _, hung := c.load(); hung {
			return // the worker that obeys can wait for the disk
		}
		c.carryOut(reply)
		if reply.Count() < proto.MaxCopiesPerCall {
			_, _ = c.freshBeat()
			return
		}
	}
}

// ReportCopies is Report without the orders, and so without a wait for the disk.
func (c *Client) ReportCopies() { _, _ = c.beat() }

// ReportEvictions tells the master of evicted copies, and returns once the
// memory-only blocks that had no other are gone.
func (c *Client) ReportEvictions(ctx context.Context) error {
	c.Report()
	_, err := call(ctx, c, proto.RemoveEvictedCall, proto.None{})
	return err
}

// Reclaim frees the space of all that has been removed, without the usual delay.
func (c *Client) Reclaim(ctx context.Context) error {
	c.Report()
	err := c.ReclaimFallbacks(ctx)
	if err == nil {
		err = c.Sync(ctx)
	}
	c.Report()
	return err
}

package client

import (
	"context"
	"errors"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/worker"
	"github.com/blockfs/blockfs/master/proto"
)

// SetLock takes, changes or frees a lock. A conflict is block.ErrLocked or, with
// wait, is waited out without limit. A guard other than 0 is the id of a claim,
// which from now on keeps other nodes from locking the file.
func (c *Client) SetLock(ctx context.Context, lock proto.Lock, wait bool, guard uint64) error {
	lock.Owner.Node = c.cfg.Self.ID
	req := proto.LockRequest{Lock: lock, GuardClaim: guard}
	if lock.Mode == proto.Unlocked {
		if err := c.recordUnlock(lock); err != nil {
			return err
		}
	} else if !c.recordDowngrade(lock) {
		if wait {
			return c.awaitLock(ctx, req)
		}
		_, err := c.requestLock(ctx, req)
		return err
	}
	_, err := c.requestLock(ctx, req)
	if err != nil {
		c.registerAnew()
	}
	return err
}

// requestLock puts a request to the master, and returns the link that it went by.
func (c *Client) requestLock(ctx context.Context, req proto.LockRequest) (used *link, err error) {
	for {
		err = c.persist(ctx, func(l *link) error {
			if used = l; req.Ticket != 0 {
				defer c.lockWaits.takeTurn()()
			}
			c.locking.RLock()
			defer c.locking.RUnlock()
			_, err := callOn(c, l, proto.LockCall, proto.CallTimeout, req)
			if err == nil {
				c.recordLock(req.Lock)
			}
			return err
		})
		if !errors.Is(err, block.ErrBusy) {
			return used, err
		}
	}
}

// awaitLock has the master queue a request, and repeats it when its turn has come or
// the master has forgotten it.
func (c *Client) awaitLock(ctx context.Context, req proto.LockRequest) error {
	req.Ticket, req.Wait = proto.LockTicket(c.NewID()), true
	ready := c.lockWaits.add(req.Ticket)
	defer c.lockWaits.remove(req.Ticket)
	for {
		l, err := c.requestLock(ctx, req)
		if !errors.Is(err, block.ErrLocked) {
			return err
		} else if !req.Wait {
			return block.ErrInterrupted
		}
		worker.Offer(c.lockWaits.queued, struct{}{})
		select {
		case <-ready:
		case <-l.life.Done():
		case <-ctx.Done():
			// Most interrupts are signals that the caller does not care about.
			select {
			case <-ready:
			case <-time.After(proto.PollWait):
			}
			req.Wait = false
		}
	}
}

// keepAwaitingLocks is the worker that asks, for all of the node's waiting requests
// in one call, whose turn has come.
func (c *Client) keepAwaitingLocks(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.lockWaits.queued:
		}
		// The requests are made again if the link fails, and then start this again.
		for l, _ := c.current(); l != nil && ctx.Err() == nil && !c.lockWaits.isEmpty(); {
			tickets, err := callOn(c, l, proto.ReadyLocksCall, proto.CallTimeout, proto.None{})
			if err != nil {
				c.unlink(l)
				break
			}
			c.lockWaits.wake(tickets)
		}
	}
}

// recordUnlock comes before the call, so that a master that misses it hears at the
// next registration. So the master cannot refuse an unlock, and the limit on ranges
// is kept here.
func (c *Client) recordUnlock(unlock proto.Lock) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.locks[unlock.File]) >= proto.MaxLocksPerFile && c.locks.Splits(unlock) {
		return block.ErrTooManyLocks
	}
	c.locks.Set(unlock)
	return nil
}

// recordDowngrade records a request ahead of the call if all it does is make an
// exclusive lock shared, and reports whether it has. If the answer were lost, the
// next registration would otherwise claim more than the node still has.
func (c *Client) recordDowngrade(lock proto.Lock) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	exclusive := lock
	exclusive.Mode = proto.Exclusive
	if lock.Mode != proto.Shared || lock.OneNode || !c.locks.Covers(exclusive) || !c.locks.HasRoomFor(lock) {
		return false
	}
	c.locks.Set(lock)
	return true
}

func (c *Client) recordLock(lock proto.Lock) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.locks.Set(lock)
}

// TestLock returns a lock that is in the way of another, or one that is Unlocked.
func (c *Client) TestLock(ctx context.Context, lock proto.Lock) (proto.Lock, error) {
	lock.Owner.Node = c.cfg.Self.ID
	return call(ctx, c, proto.TestLockCall, lock)
}

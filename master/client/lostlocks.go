package client

import (
	"context"
	"math"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/bootclock"
	"github.com/blockfs/blockfs/master/proto"
)

// CheckLocks fails with ErrLockLost if the node has lost a lock on a file, until
// ForgetLostLock. If the file has locks and the node's lease has run out, only the
// master can tell, so it is waited for.
func (c *Client) CheckLocks(ctx context.Context, file block.Ino) error {
	if known, err := c.lockState(file); known {
		return err
	}
	return c.persist(ctx, func(*link) error {
		_, failure := c.beat()
		known, err := c.lockState(file)
		switch {
		case known:
			return err
		case failure != nil:
			return failure
		}
		return block.ErrBusy.Errorf("the master answers too slowly to confirm the locks on the file")
	})
}

func (c *Client) lockState(file block.Ino) (known bool, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.lostLocks[file]) > 0 {
		return true, proto.ErrLockLost
	}
	return len(c.locks[file]) == 0 || bootclock.Now().Before(c.locksUntil), nil
}

// MayHaveLostLocks reports whether the node has lost a lock on any file, or has
// locks and is yet to hear that it has not.
func (c *Client) MayHaveLostLocks() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.lostLocks) > 0 || len(c.locks) > 0 && !bootclock.Now().Before(c.locksUntil)
}

// LostLocks lists the owners that are known to have lost locks on a file. As in a
// request, they have no Node.
func (c *Client) LostLocks(file block.Ino) []proto.LockOwner {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.lostLocks[file])
}

// ForgetLostLock comes once an owner can do nothing more under a lock that it lost.
func (c *Client) ForgetLostLock(file block.Ino, owner proto.LockOwner) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lostLocks[file] = slices.DeleteFunc(c.lostLocks[file], func(lost proto.LockOwner) bool { return lost == owner })
	if len(c.lostLocks[file]) == 0 {
		delete(c.lostLocks, file)
	}
}

// loseLocks gives up locks that the master has refused to restore, so that no later
// registration asks for them. It needs c.mu.
func (c *Client) loseLocks(holders []proto.LockHolder) {
	for _, h := range holders {
		if slices.ContainsFunc(c.locks[h.File], func(held proto.Lock) bool { return held.Owner == h.Owner }) {
			c.locks.Set(proto.Lock{File: h.File, Owner: h.Owner, End: math.MaxUint64})
			h.Owner.Node = ""
			c.lostLocks[h.File] = append(c.lostLocks[h.File], h.Owner)
		}
	}
}

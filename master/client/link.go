package client

import (
	"context"

	"github.com/blockfs/blockfs/internal/worker"
	"github.com/blockfs/blockfs/master/proto"
)

// link is the node's end of an epoch. Calls on it are given up when its life ends.
type link struct {
	addr   string
	master uint64
	epoch  proto.Epoch
	life   context.Context
	end    context.CancelFunc
}

// current returns the link or nil, and a channel that is closed once there is a
// link.
func (c *Client) current() (*link, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.link, c.linked
}

// unlink gives a link up, if it is still the current one, and has the node
// register again. That clears up any doubt about calls that got no answer.
func (c *Client) unlink(old *link) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.link != old || old == nil {
		return
	}
	c.link, c.linked = nil, make(chan struct{})
	c.cache.reset()
	old.end()
	worker.Offer(c.expired, struct{}{})
}

// registerAnew has the master told of the node's claims and locks as they are now,
// even if a registration is already under way.
func (c *Client) registerAnew() {
	c.mu.Lock()
	l := c.link
	c.outdated = true
	c.mu.Unlock()
	c.unlink(l)
}

// summoned hears from a master that has just taken over.
func (c *Client) summoned(master uint64) (proto.None, error) {
	if l, _ := c.current(); l != nil && l.master != master {
		c.unlink(l)
	}
	return proto.None{}, nil
}

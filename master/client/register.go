package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/worker"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

const (
	// retryDelay is the pause between attempts to reach a master.
	retryDelay = 50 * time.Millisecond
	// searchTerm is how long the masters are asked who leads, before gossip is
	// asked again who they are.
	searchTerm = time.Second
	// quietOutage is how long the master can be away without that being news.
	quietOutage = 2 * time.Second
)

var (
	errNoMaster = block.ErrUnreachable.Errorf("no master is among the live nodes")
	errNoLeader = block.ErrUnreachable.Errorf("none of the masters leads: a majority of them must be running")
)

// registerFirst waits, up to the timeout, for a master that will have the node.
func (c *Client) registerFirst(ctx context.Context) error {
	deadline := time.Now().Add(c.cfg.Timeout)
	refused := func(err error) bool {
		return errors.Is(err, block.ErrRefused) || !isLinkFailure(err) && !errors.Is(err, block.ErrBusy)
	}
	err := c.keepRegistering(ctx, func(err error) bool { return refused(err) || time.Now().After(deadline) })
	if err != nil && !refused(err) {
		return fmt.Errorf("cannot reach the cluster's master: %w", err)
	}
	return err
}

func (c *Client) registerAgain(ctx context.Context) {
	// Registering ends the old leases, which the mirror may still be relying on.
	worker.Sleep(ctx, time.Until(c.mirror().NamesUntil(proto.AnyDir)))
	_ = c.keepRegistering(ctx, func(error) bool { return false }) // fails only at Close
}

// Moved has the master told of the endpoint's new address.
func (c *Client) Moved() { c.registerAnew() }

// keepRegistering tries until it succeeds, the context ends, or giveUp says to.
func (c *Client) keepRegistering(ctx context.Context, giveUp func(error) bool) error {
	var logged string
	for began := time.Now(); ; {
		err := c.register(ctx)
		if err == nil || giveUp(err) {
			return err
		}
		if time.Since(began) > quietOutage && err.Error() != logged && ctx.Err() == nil {
			c.cfg.Log.Warn("waiting for a master", "cause", err)
			logged = err.Error()
		}
		if !worker.Sleep(ctx, retryDelay) {
			return ctx.Err()
		}
	}
}

// register starts an epoch, and reports every claim and copy.
func (c *Client) register(ctx context.Context) error {
	addr, err := c.findLeader(ctx)
	if err != nil {
		return err
	}
	c.beating.Lock()
	defer c.beating.Unlock()
	c.cache.reset() // an answer may have come in since the last link ended
	req := c.registration()
	reply, err := proto.RegisterCall.CallContext(ctx, c.cfg.Endpoint, addr, proto.CallTimeout, req)
	if err != nil {
		return err
	}
	if req.Starting {
		c.lastID.Store(reply.Run << catalog.RunShift)
	}
	l := &link{addr: addr, master: reply.Term, epoch: reply.Epoch}
	l.life, l.end = context.WithCancel(context.Background())
	if _, err = c.report(l, c.cfg.Holdings.All); err == nil {
		err = c.install(l)
	}
	if err != nil {
		l.end()
	}
	return err
}

// findLeader asks all the masters at once, so that a silent one costs nothing.
func (c *Client) findLeader(ctx context.Context) (string, error) {
	masters := c.cfg.Masters()
	if len(masters) == 0 {
		return "", errNoMaster
	}
	ctx, cancel := context.WithTimeout(ctx, searchTerm)
	var asking sync.WaitGroup
	defer asking.Wait()
	defer cancel()
	leaders, broken := make(chan string, len(masters)), make(chan error, len(masters))
	for _, master := range masters {
		asking.Go(func() {
			for delay := time.Millisecond; ; delay = min(2*delay, retryDelay) {
				if theirs, _ := proto.DescribeCall.CallContext(ctx, c.cfg.Endpoint, master.Addr, 0, proto.None{}); theirs.Leads {
					leaders <- master.Addr
					return
				} else if theirs.Stopped {
					broken <- block.ErrCorrupt.Errorf("master %s has stopped: %s", master.Name, theirs.Failure)
					return
				} else if !worker.Sleep(ctx, delay) {
					return
				}
			}
		})
	}
	select {
	case addr := <-leaders:
		return addr, nil
	case <-ctx.Done():
	}
	if len(broken) == len(masters) {
		return "", <-broken
	}
	return "", errNoLeader
}

func (c *Client) registration() proto.RegisterRequest {
	c.locking.Lock()
	defer c.locking.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ticket, c.outdated = max(c.ticket+1, time.Now().UnixNano()), false
	self := c.cfg.Self
	self.Addr = c.cfg.Endpoint.Addr()
	return proto.RegisterRequest{
		Node: self, UID: uint32(os.Geteuid()), GID: uint32(os.Getegid()), Attempt: c.ticket,
		Known: c.known, LastRun: max(c.cfg.LastRun, c.Run()), Starting: c.Run() == 0,
		Claims: slices.Collect(maps.Values(c.claims)),
		Locks:  slices.Concat(slices.Collect(maps.Values(c.locks))...),
	}
}

// install makes a link the current one. It fails if the registration listed a
// claim or lock that has ended since, which the master would keep for ever.
func (c *Client) install(l *link) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.outdated {
		return block.ErrUnregistered
	}
	c.link = l
	close(c.linked)
	return nil
}

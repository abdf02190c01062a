package master

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/catalog"
)

// retryDelay is the pause between attempts to reach a master.
const retryDelay = 50 * time.Millisecond

// Holdings is the part of a node's store that the master hears about.
type Holdings interface {
	All() ([]block.Copy, block.Digest)
	Changes() ([]block.Copy, block.Digest)
	Changed() <-chan struct{}
	Drop(...block.VersionID)
	Pin(...block.Pin)
}

// ClientConfig connects a node to its master.
type ClientConfig struct {
	Self     block.Node
	LastRun  uint64 // what Run returned when the node last ran
	Endpoint *wire.Endpoint
	Master   func() (addr string, found bool)
	Holdings Holdings
	Load     func() Load
	Timeout  time.Duration // for a wait on a writer, or on the master itself
	Log      *slog.Logger
}

// Client is one node's session with the master, and its cache of the catalog.
//
// Lock order: beating, locking, then mu or the cache's own.
type Client struct {
	cfg     ClientConfig
	cache   *cache
	lastID  atomic.Uint64
	stop    context.CancelFunc
	stopped <-chan struct{}
	workers sync.WaitGroup
	beating sync.Mutex // keeps reports in order
	// locking keeps a registration from coming between the grant of a lock and its record.
	locking sync.RWMutex
	expired chan struct{}
	orders  chan orders

	mu     sync.Mutex
	link   link
	linked chan struct{} // closed while link is good
	claims map[uint64]Claim
	locks  lockTable
}

// link is a registration.
type link struct {
	addr  string
	epoch epoch
}

// Connect registers a node, and keeps it registered until Close.
func Connect(ctx context.Context, cfg ClientConfig) (*Client, error) {
	c := &Client{
		cfg:     cfg,
		cache:   newCache(),
		expired: make(chan struct{}, 1),
		orders:  make(chan orders, 1),
		linked:  make(chan struct{}),
		locks:   lockTable{},
		claims:  map[uint64]Claim{},
	}
	revokeCall.Handle(cfg.Endpoint, c.revoke)
	if err := c.registerFirst(ctx); err != nil {
		return nil, err
	}
	life, stop := context.WithCancel(context.Background())
	c.stop, c.stopped = stop, life.Done()
	c.workers.Go(func() { c.keepAlive(life) })
	c.workers.Go(func() { c.obey(life) })
	return c, nil
}

// Close leaves the master, which then need not wait out the node's lease.
func (c *Client) Close() {
	const leaveTimeout = 500 * time.Millisecond
	c.stop()
	c.workers.Wait()
	l, _ := c.current()
	c.unlink(l)
	if l.epoch != 0 {
		_, _ = callOn(c, l, leaveCall, leaveTimeout, none{}) // or else it finds out by itself
	}
}

// NewID returns a number that the cluster has never used, for an ino, a version,
// a claim or an operation.
func (c *Client) NewID() uint64 { return c.lastID.Add(1) }

// Run returns the number that the master gave to this run of the node.
func (c *Client) Run() uint64 { return c.lastID.Load() >> catalog.RunShift }

func (c *Client) current() (link, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.link, c.linked
}

// unlink gives a registration up. Registering again settles all doubt about
// calls that got no answer.
func (c *Client) unlink(old link) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.link != old || old.epoch == 0 {
		return
	}
	c.link, c.linked = link{}, make(chan struct{})
	c.cache.reset()
	select {
	case c.expired <- struct{}{}:
	default:
	}
}

func callOn[Req, Rep any](c *Client, l link, m method[Req, Rep], timeout time.Duration, req Req) (Rep, error) {
	return m.Call(c.cfg.Endpoint, l.addr, timeout, from[Req]{l.epoch, req})
}

// call makes a call until it has an answer.
func call[Req, Rep any](ctx context.Context, c *Client, m method[Req, Rep], req Req) (reply Rep, err error) {
	err = c.persist(ctx, func(l link) error {
		reply, err = callOn(c, l, m, callTimeout, req)
		return err
	})
	return reply, err
}

// ask makes a call that may change some keys, and caches its answer.
func ask[Req any](ctx context.Context, c *Client, m method[Req, answer], req Req, changes []catalog.Key) (view View, advice Advice, err error) {
	err = c.persist(ctx, func(l link) error {
		f := c.cache.begin(changes)
		reply, err := callOn(c, l, m, callTimeout, req)
		if isLinkFailure(err) {
			c.unlink(l) // before the change stops spoiling other answers
		}
		view, advice = c.cache.finish(f, reply.Facts), reply.Advice
		return err
	})
	return view, advice, err
}

func isLinkFailure(err error) bool {
	return errors.Is(err, block.ErrUnreachable) || errors.Is(err, block.ErrUnregistered) || errors.Is(err, block.ErrRefused)
}

// persist repeats an attempt while the master is away or the caller must wait
// its turn, until the timeout. An interrupt ends it only then, never an attempt
// that is going well: most are signals that the caller does not care about.
func (c *Client) persist(ctx context.Context, attempt func(link) error) error {
	deadline := time.Now().Add(c.cfg.Timeout)
	for inDoubt := false; ; {
		l, err := c.awaitLink(ctx, deadline, inDoubt)
		if err != nil {
			return err
		}
		switch err = attempt(l); {
		case isLinkFailure(err):
			c.unlink(l)
			inDoubt = inDoubt || errors.Is(err, block.ErrUnreachable)
		case !errors.Is(err, block.ErrBusy):
			return err
		case ctx.Err() != nil:
			return block.ErrInterrupted
		}
		if time.Now().After(deadline) {
			return err
		}
	}
}

func (c *Client) awaitLink(ctx context.Context, deadline time.Time, inDoubt bool) (link, error) {
	l, linked := c.current()
	if l.epoch != 0 {
		return l, nil
	}
	// Patience before an interrupt counts. If an attempt may have taken effect,
	// there is more, since the caller would repeat it as a new operation.
	patience := pollWait
	if inDoubt {
		patience = leaseTerm
	}
	for ; l.epoch == 0; l, linked = c.current() {
		select {
		case <-linked:
		case <-c.stopped:
			return l, block.ErrUnreachable.Errorf("the node is stopping")
		case <-time.After(min(patience, time.Until(deadline))):
			if ctx.Err() != nil {
				return l, block.ErrInterrupted
			}
			if !time.Now().Before(deadline) {
				return l, block.ErrUnreachable.Errorf("no master has answered for %s", c.cfg.Timeout)
			}
		}
	}
	return l, nil
}

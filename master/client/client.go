// Package client is a node's session with the leading master, and its cache of the catalog.
package client

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/bootclock"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// Holdings is the part of a node's store that the master hears about.
type Holdings interface {
	// All and Changes list every copy, or those changed since the last call of
	// either. The digest is always that of every copy.
	All() ([]block.Copy, block.Digest)
	Changes() ([]block.Copy, block.Digest)
	Changed() <-chan struct{}
	Drop(...block.VersionID)
	SetAside(...block.VersionID) error
	Pin(...block.Pin)
}

// Config connects a node to its master.
type Config struct {
	Self     block.Node
	LastRun  uint64       // what Run returned when the node last ran
	Known    catalog.Mark // what Known returned then
	Endpoint *wire.Endpoint
	Masters  func() []block.Node
	Holdings Holdings
	Adopt    func(proto.ReplicaRequest) error // returns once the node has a good replica, synced
	Load     func() proto.Load
	Timeout  time.Duration // for a wait on a writer, or on the master itself
	Log      *slog.Logger
}

// Client is one node's session with the master, and its cache of the catalog.
type Client struct {
	cfg       Config
	cache     *cache
	walk      walk
	lockWaits *lockWaits
	loads     *probe[proto.Load]
	trimmer   *trimmer // also cfg.Holdings
	lastID    atomic.Uint64
	stop      context.CancelFunc
	stopped   <-chan struct{}
	workers   sync.WaitGroup
	beating   sync.Mutex // keeps reports in order
	// locking keeps a registration from coming between the grant of a lock and its record.
	locking sync.RWMutex
	expired chan struct{}     // tells keepAlive to register again
	orders  chan proto.Orders // from keepAlive to obey

	mu       sync.Mutex
	link     *link         // nil while the node is not registered
	linked   chan struct{} // closed while there is a link
	ticket   int64         // of the last registration
	outdated bool          // a claim or lock has ended, unknown to the master, since the last registration was drawn up
	known    catalog.Mark

	// What the node holds, to be put to the master at each registration.
	claims map[uint64]proto.Claim
	locks  proto.LockTable

	locksUntil bootclock.Time // before then, no master gives the locks to another node
	lostLocks  map[block.Ino][]proto.LockOwner
}

// Connect registers a node, and keeps it registered until Close.
func Connect(ctx context.Context, cfg Config) (*Client, error) {
	c := &Client{
		cfg:     cfg,
		known:   cfg.Known,
		cache:   newCache(),
		walk:    walk{due: make(chan struct{}, 1)},
		expired: make(chan struct{}, 1),
		orders:  make(chan proto.Orders, 1),
		linked:  make(chan struct{}),
		locks:   proto.LockTable{},
		claims:  map[uint64]proto.Claim{},

		lockWaits: newLockWaits(),
		lostLocks: map[block.Ino][]proto.LockOwner{},
	}
	c.loads, c.trimmer = newProbe(cfg.Load), newTrimmer(cfg.Holdings)
	c.cfg.Holdings = c.trimmer
	c.walk.isListed = c.cache.isListed
	life, stop := context.WithCancel(context.Background())
	c.stop, c.stopped = stop, life.Done()
	proto.RevokeCall.Handle(cfg.Endpoint, c.revoke)
	proto.AnnounceLeaderCall.Handle(cfg.Endpoint, c.summoned)
	proto.AddReplicasCall.Handle(cfg.Endpoint, c.adopt)
	proto.DropReplicasCall.Handle(cfg.Endpoint, c.trim)
	if err := c.registerFirst(ctx); err != nil {
		stop()
		return nil, err
	}
	c.workers.Go(func() { c.keepAlive(life) })
	c.workers.Go(func() { c.obey(life) })
	c.workers.Go(func() { c.loads.run(life) })
	c.workers.Go(func() { c.keepAwaitingLocks(life) })
	c.workers.Go(func() { c.keepListingAhead(life) })
	return c, nil
}

// Close leaves the master, which then need not wait out the node's lease.
func (c *Client) Close() {
	const leaveTimeout = 500 * time.Millisecond
	c.stop()
	c.workers.Wait()
	if l, _ := c.current(); l != nil {
		c.unlink(l)
		c.mirror().awaitCatchUp()
		_, _ = proto.LeaveCall.Call(c.cfg.Endpoint, l.addr, leaveTimeout, proto.InEpoch[proto.None]{Epoch: l.epoch}) // if this fails, the master finds the node dead
	}
}

// NewID returns a number that the cluster has never used, for an ino, a version,
// a claim or an operation.
func (c *Client) NewID() uint64 { return c.lastID.Add(1) }

// Run returns the number that the master gave to this run of the node.
func (c *Client) Run() uint64 { return c.lastID.Load() >> catalog.RunShift }

// Known returns the latest point that the catalog is known to have reached, durably.
func (c *Client) Known() catalog.Mark {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.known
}

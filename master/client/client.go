package client

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/client/session"
	"github.com/blockfs/blockfs/master/proto"
)

// Config connects a node to the leader.
type Config struct {
	Self       block.Node
	LastRun    uint64           // what Client.Run returned when the node last ran
	Known      catalog.Position // what Client.Known returned then
	Endpoint   *wire.Endpoint
	Masters    func() []block.Node // lists the live masters
	Store      Store
	AddReplica func(proto.ReplicaRequest) error // returns once the node has a good replica, synced
	Load       func() proto.Load                // may hang on a disk
	Timeout    time.Duration                    // bounds a wait for a leader, or for another writer
	Log        *slog.Logger
}

// Client is a node's connection to whichever master leads. It and its parts are safe
// for concurrent use.
type Client struct {
	Names  *Names
	Claims *Claims
	Locks  *Locks
	Copies *Copies
	Admin  *Admin

	ids       *ids
	session   *session.Session
	kernel    *invalidator
	heartbeat *heartbeat
	registrar *registrar

	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Connect registers a node, and keeps it registered until Close.
func Connect(ctx context.Context, cfg Config) (*Client, error) {
	life, stop := context.WithCancel(context.Background())
	s := session.New(cfg.Endpoint, cfg.Timeout, life.Done())
	ids, cache := new(ids), newCaches(cfg.Self.ID)
	claims := &Claims{session: s, cache: cache, ids: ids, held: newHeldClaims()}
	claims.releases = newReleaseQueue(claims.held, func(r proto.Release) {
		_ = claims.releaseNow(life, claims.held.get(r.Claim), true) // after a failure, the leader publishes by itself
	})
	creates := &creates{self: cfg.Self.ID, session: s, cache: cache, table: cache.deferred, held: claims.held, releases: claims.releases}
	names := newNames(s, cache, ids, creates)
	claims.creates, claims.names = creates, names
	held := newHeldLocks()
	load, inventory := newLoadSampler(cfg.Load, life.Done()), newInventory(cfg.Store)
	heartbeat := newHeartbeat(s, inventory, load, cache, held, ids, cfg.Known)
	locks := newLocks(s, cfg.Self.ID, ids, held, heartbeat.sendWithoutOrders, creates)
	replicas := newReplicaKeeper(cfg, s, inventory, heartbeat)
	c := &Client{
		Names: names, Claims: claims, Locks: locks,
		Copies: &Copies{session: s, heartbeat: heartbeat, replicas: replicas, timeout: cfg.Timeout},
		Admin:  &Admin{session: s, endpoint: cfg.Endpoint},

		ids: ids, session: s, kernel: cache.kernel, heartbeat: heartbeat, stop: stop,
		registrar: &registrar{cfg: cfg, session: s, ids: ids, cache: cache, heartbeat: heartbeat, claims: claims.held, locks: locks},
	}

	proto.RevokeCall.Handle(cfg.Endpoint, cache.revoke)
	proto.RecallCall.Handle(cfg.Endpoint, creates.recall)
	proto.AnnounceLeaderCall.Handle(cfg.Endpoint, s.LeaderAnnounced)
	proto.AddReplicasCall.Handle(cfg.Endpoint, replicas.add)
	proto.DropReplicasCall.Handle(cfg.Endpoint, replicas.drop)
	if err := c.registrar.registerFirst(ctx); err != nil {
		stop()
		return nil, err
	}
	c.workers.Go(func() { heartbeat.run(life, c.registrar.registerAgain, replicas.orders) })
	c.workers.Go(func() { replicas.run(life) })
	c.workers.Go(load.run)
	c.workers.Go(func() { locks.waiters.run(life, s) })
	c.workers.Go(func() { names.runPrefetch(life) })
	return c, nil
}

// Close stops the client and tells the leader, which then need not wait for the
// node's lease to end.
func (c *Client) Close() {
	const leaveTimeout = 500 * time.Millisecond
	c.stop()
	c.workers.Wait()
	if l := c.session.Current(); l != nil {
		l.End()
		c.kernel.flushOrAwaitLease()
		l.Leave(leaveTimeout)
	}
}

// Retire removes a node that has been drained from the cluster's list. It follows Close.
func (c *Client) Retire() error { return c.registrar.retire() }

// Registered reports whether the node has a session with a leader, as far as it knows.
func (c *Client) Registered() bool { return c.session.Current() != nil }

// Reregister has the node register again, as it must when its address has changed.
func (c *Client) Reregister() { c.session.Reregister() }

// SetKernelCache has the client keep the kernel's cache in step with its own.
func (c *Client) SetKernelCache(k KernelCache) { c.kernel.setTarget(k) }

// NewID returns a number that the cluster has never used, for an inode, a version,
// a claim or an operation.
func (c *Client) NewID() uint64 { return c.ids.next() }

// Run returns the number that the leader gave to this run of the node.
func (c *Client) Run() uint64 { return c.ids.run() }

// Known returns the latest point that the catalog is known to have reached durably.
func (c *Client) Known() catalog.Position { return c.heartbeat.durable() }

// ids makes numbers that are unique in the cluster: the run number, and then a counter.
type ids struct{ last atomic.Uint64 }

func (i *ids) startRun(run uint64) { i.last.Store(run << catalog.RunShift) }
func (i *ids) next() uint64        { return i.last.Add(1) }

// peek returns what next would.
func (i *ids) peek() uint64 { return i.last.Load() + 1 }

// run returns 0 until the node has first registered.
func (i *ids) run() uint64 { return i.last.Load() >> catalog.RunShift }

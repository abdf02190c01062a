// Package gossip owns the list of live nodes. It is the only importer of memberlist, which
// it runs on the node's wire.Endpoint.
//
// Invariants:
//   - A node is a member at most once, as its latest run.
//   - A node that is reported dead may only have stalled or been cut off. It
//     then comes back with the same Run.
//   - Every packet is encrypted and authenticated with the cluster secret.
//
// A run is one process of a node, from its start to its stop. Each run has its own name in
// memberlist, which would otherwise ignore a node that restarts on a new address until the
// old run was found dead.
//
// Lock order: Cluster.mu, memberlist's, memberTable.mu, changeQueue.mu. OnChange runs
// under none of them.
package gossip

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
)

// A crashed node is probed within about one interval, suspected one later, and
// declared dead after suspicionProbes more: some 3 s in all.
const (
	probeInterval   = 500 * time.Millisecond
	probeTimeout    = 200 * time.Millisecond
	suspicionProbes = 4
	maxProbeBackoff = 2 // times probeInterval, when memberlist suspects that this node is the slow one

	gossipInterval   = 100 * time.Millisecond
	exchangeInterval = 10 * time.Second // between full exchanges with a random member
	exchangeTimeout  = 2 * time.Second
	leaveTimeout     = 250 * time.Millisecond
)

// Config describes a node's part in the gossip.
type Config struct {
	Self     block.Node // its Addr is taken from Endpoint
	Endpoint *wire.Endpoint
	Secret   wire.Secret
	Seeds    []string // addresses of any members
	Log      *slog.Logger

	// OnChange is called, in order and on one goroutine, for other nodes that join,
	// restart, die or leave. Members already shows the change. It may be called before
	// Start returns, and must not call Close.
	OnChange func(node block.Node, alive bool)
}

// Cluster is one node's view of the cluster.
type Cluster struct {
	config     Config
	table      *memberTable
	stop       context.CancelFunc
	delivering sync.WaitGroup
	closing    sync.Once

	mu sync.Mutex // held to replace the membership, or end it
	*membership
	rejoinFailed bool // Move has ended the membership, and could not begin another
}

// membership is a node's part in the gossip at one address.
type membership struct {
	list    *memberlist.Memberlist
	end     context.CancelFunc
	joining sync.WaitGroup
}

// Start tries the seeds once, and from then on keeps looking for the nodes
// that are missing. It is no error if no seed answers.
func Start(config Config) (*Cluster, error) {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	config.Self.Addr = config.Endpoint.Addr()
	ctx, stop := context.WithCancel(context.Background())
	c := &Cluster{config: config, table: newMemberTable(run{Node: config.Self, Started: time.Now().UnixNano()}), stop: stop}
	c.answerInquiries()
	if config.OnChange != nil {
		c.delivering.Go(func() { c.table.changes.deliver(ctx, config.OnChange) })
	}
	var err error
	if c.membership, err = c.join(); err != nil {
		stop()
		c.delivering.Wait()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) join() (*membership, error) {
	self := c.table.selfRun()
	meta, err := self.encode()
	if err != nil {
		return nil, err
	}
	joiner := newJoiner(c.table, c.config.Seeds)
	transport := newTransport(c.config.Endpoint)
	life, end := context.WithCancel(context.Background())

	settings := tunedSettings()
	settings.Name = self.name()
	settings.Label = string(c.config.Endpoint.Cluster())
	settings.SecretKey = c.config.Secret.Key("gossip")
	settings.Logger = slog.NewLogLogger(c.config.Log.Handler(), slog.LevelDebug)
	settings.Transport = transport
	settings.Delegate = delegate{meta: meta}
	settings.Events = events{life: life, table: c.table, log: c.config.Log}
	// This is memberlist's only report of a probe that went unanswered.
	settings.DisableTcpPingsForNode = func(name string) bool {
		joiner.probeMissed(name)
		return false
	}
	list, err := memberlist.Create(settings)
	if err != nil {
		end()
		_ = transport.Shutdown() // err is the one to report
		return nil, fmt.Errorf("start gossip: %w", err)
	}
	m := &membership{list: list, end: end}
	joiner.joinMissing(list).Wait()
	m.joining.Go(func() { joiner.keepJoining(life, list) })
	return m, nil
}

// Move moves the Endpoint to another IP, and the node with it. Memberlist cannot change a
// member's address, so the node joins again under a new name. Move must not follow Close.
func (c *Cluster) Move(ip netip.Addr) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.end()
	c.joining.Wait()
	err := errors.Join(c.list.Shutdown(), c.config.Endpoint.Move(ip))
	self := c.table.selfRun()
	self.Addr = c.config.Endpoint.Addr()
	self.Moves++
	c.table.moveSelf(self)
	joined, joinErr := c.join()
	if c.rejoinFailed = joinErr != nil; !c.rejoinFailed {
		c.membership = joined
	}
	return errors.Join(err, joinErr)
}

func tunedSettings() *memberlist.Config {
	settings := memberlist.DefaultLANConfig()
	settings.ProbeInterval = probeInterval
	settings.ProbeTimeout = probeTimeout
	settings.SuspicionMult = suspicionProbes
	settings.SuspicionMaxTimeoutMult = 1 // do not wait longer when few others confirm a suspicion
	settings.AwarenessMaxMultiplier = maxProbeBackoff
	settings.GossipInterval = gossipInterval
	settings.PushPullInterval = exchangeInterval
	settings.TCPTimeout = exchangeTimeout
	settings.EnableCompression = false // it costs more than all the rest of a probe
	settings.DNSConfigPath = ""        // leave names to the system's resolver
	return settings
}

// Members lists the live nodes, this one included, in order of ID.
func (c *Cluster) Members() []block.Node { return c.table.members() }

// Member returns a node, if it is live.
func (c *Cluster) Member(id block.NodeID) (block.Node, bool) { return c.table.member(id) }

// Masters lists the live masters.
func (c *Cluster) Masters() []block.Node { return c.table.masters() }

// Close tells the others that this node leaves, and stops. It leaves the
// Endpoint open. An exchange with a silent peer is not waited for: it ends by
// its timeout, or with the Endpoint.
func (c *Cluster) Close() (err error) {
	c.closing.Do(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.stop()
		c.end()
		c.delivering.Wait()
		c.joining.Wait()
		if c.rejoinFailed {
			return
		}
		if err := c.list.Leave(leaveTimeout); err != nil {
			c.config.Log.Debug("left before every repeat of the announcement was sent", "error", err)
		}
		err = c.list.Shutdown()
	})
	return err
}

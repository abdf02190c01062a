// Package gossip owns the answer to "who is alive?". It is the only importer
// of memberlist, which it runs on the node's wire.Endpoint.
//
// Invariants:
//   - A node is a member at most once, as its latest run.
//   - Death is a guess, and reversible: a node that only stalled or was cut
//     off comes back with the same Run.
//   - Every packet is encrypted and authenticated with the cluster secret.
//
// To memberlist each run is a node of its own. It would otherwise ignore a
// node that restarts on a new address, until the old one was found dead.
//
// Lock order: memberlist's, then roster.mu. OnChange runs under neither.
package gossip

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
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
	maxProbeBackoff = 2 // times probeInterval, for a node that doubts its own health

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

	// OnChange hears, in order and on one goroutine, of other nodes that join,
	// restart, die or leave. Members already shows the change. It may be
	// called before Start returns, and must not call Close.
	OnChange func(node block.Node, alive bool)
}

// Cluster is one node's view of the cluster.
type Cluster struct {
	self     run
	endpoint *wire.Endpoint
	roster   *roster
	list     *memberlist.Memberlist
	log      *slog.Logger
	stop     context.CancelFunc
	running  sync.WaitGroup
	closing  sync.Once
}

// Start tries the seeds once, and from then on keeps looking for the nodes
// that are missing. It is no error if no seed answers.
func Start(config Config) (*Cluster, error) {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	config.Self.Addr = config.Endpoint.Addr()
	self := run{Node: config.Self, Started: time.Now().UnixNano()}
	meta, err := self.encode()
	if err != nil {
		return nil, err
	}
	roster := newRoster(self)
	joiner := newJoiner(roster, config.Seeds)
	transport := newTransport(config.Endpoint)

	settings := tunedSettings()
	settings.Name = self.name()
	settings.Label = string(config.Endpoint.Cluster())
	settings.SecretKey = config.Secret.Key("gossip")
	settings.Logger = slog.NewLogLogger(config.Log.Handler(), slog.LevelDebug)
	settings.Transport = transport
	settings.Delegate = delegate{meta: meta}
	settings.Events = events{roster: roster, log: config.Log}
	// This is memberlist's only report of a probe that went unanswered.
	settings.DisableTcpPingsForNode = func(name string) bool {
		joiner.missed(name)
		return false
	}
	list, err := memberlist.Create(settings)
	if err != nil {
		_ = transport.Shutdown() // err is the one to report
		return nil, fmt.Errorf("start gossip: %w", err)
	}

	ctx, stop := context.WithCancel(context.Background())
	c := &Cluster{self: self, endpoint: config.Endpoint, roster: roster, list: list, log: config.Log, stop: stop}
	c.answerInquiries()
	if config.OnChange != nil {
		c.running.Go(func() { roster.changes.deliver(ctx, config.OnChange) })
	}
	joiner.joinMissing(list).Wait()
	c.running.Go(func() { joiner.keepJoining(ctx, list) })
	return c, nil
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
func (c *Cluster) Members() []block.Node { return c.roster.members() }

// Member returns a node, if it is live.
func (c *Cluster) Member(id block.NodeID) (block.Node, bool) { return c.roster.member(id) }

// Masters lists the live masters.
func (c *Cluster) Masters() []block.Node { return c.roster.masters() }

// Close tells the others that this node leaves, and stops. It leaves the
// Endpoint open. An exchange with a silent peer is not waited for: it ends by
// its timeout, or with the Endpoint.
func (c *Cluster) Close() (err error) {
	c.closing.Do(func() {
		c.stop()
		c.running.Wait()
		if err := c.list.Leave(leaveTimeout); err != nil {
			c.log.Debug("left before every repeat of the announcement was sent", "error", err)
		}
		err = c.list.Shutdown()
	})
	return err
}

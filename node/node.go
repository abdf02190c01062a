// Package node starts and stops one member of a cluster, and wires its parts together.
// The work is in the packages below it, none of which imports this one:
//
//   - files is what a mount calls, and command what the commands and the monitor call.
//   - write keeps the files that are open for writing, publish turns bytes into a
//     version, and recovery publishes what was left open at a crash.
//   - read opens and fetches versions, and spark reads ranges of map outputs.
//   - peer is both ends of the calls between nodes, and local makes room in the store.
//   - upkeep repairs and scrubs copies.
//   - identity, address and duplicate say who the node is, where it listens, and
//     whether a copy of it is running.
//
// A Node has no lock. Its fields are set while it starts, and do not change afterwards.
package node

import (
	"log/slog"
	"time"

	"github.com/blockfs/blockfs/gossip"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/client"
	"github.com/blockfs/blockfs/node/activity"
	"github.com/blockfs/blockfs/node/command"
	"github.com/blockfs/blockfs/node/files"
	"github.com/blockfs/blockfs/node/identity"
	"github.com/blockfs/blockfs/node/local"
	"github.com/blockfs/blockfs/node/peer"
	"github.com/blockfs/blockfs/node/publish"
	"github.com/blockfs/blockfs/node/read"
	"github.com/blockfs/blockfs/node/spark"
	"github.com/blockfs/blockfs/node/write"
	"github.com/blockfs/blockfs/store"
)

// Node is a running member of a cluster.
type Node struct {
	self      block.Node
	log       *slog.Logger
	timeout   time.Duration
	state     *identity.State
	endpoint  *wire.Endpoint
	store     *store.Store
	gossip    *gossip.Cluster
	ownMaster *ownMaster // nil unless the node is a master
	master    *client.Client
	closers   []func() error

	tasks     *task.Group
	counters  *activity.Counters
	copies    *local.Copies
	peers     *peer.Client
	reader    *read.Reader
	outputs   *spark.MapOutputs
	commands  *command.Service
	publisher *publish.Publisher
	drafts    *write.Drafts
	files     files.Service

	drained     chan struct{}
	requestStop func() // closes that
}

// Self describes this node.
func (n *Node) Self() block.Node { return n.self }

// ReserveThreads is wire.Endpoint.ReserveThreads. A mount must come first, since it sizes
// itself by GOMAXPROCS.
func (n *Node) ReserveThreads() { n.endpoint.ReserveThreads() }

// Commands returns what answers commands and the monitor.
func (n *Node) Commands() *command.Service { return n.commands }

// Files returns what answers a mount.
func (n *Node) Files() files.Service { return n.files }

// SetKernelCache names the cache that must hear whenever the node loses its lease on an entry.
func (n *Node) SetKernelCache(cache client.KernelCache) { n.master.SetKernelCache(cache) }

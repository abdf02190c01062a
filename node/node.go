// Package node is the BlockManager: it puts and gets blocks, replicates and
// fetches them, and serves its peers. It holds all policy that involves more
// than one of the catalog, the store and the network.
//
// A put is open.go, edit.go, flush.go and close.go, in that order; its work reads
// top to bottom in put.go. A get does so in get.go.
//
// Invariants:
//   - No byte from a peer is served before it has matched its checksum.
//   - A version is pending in the catalog, with its replicas stored, before the
//     close that ends its draft returns.
//   - What was written to an ordinary file on disk is published or set aside, unless
//     the file is removed while it is open.
//
// Lock order: draft.mu, fetch.mu, then Node.mu.
package node

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/gossip"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/client"
	"github.com/blockfs/blockfs/node/activity"
	"github.com/blockfs/blockfs/node/command"
	"github.com/blockfs/blockfs/node/identity"
	"github.com/blockfs/blockfs/node/local"
	"github.com/blockfs/blockfs/node/peer"
	"github.com/blockfs/blockfs/node/read"
	"github.com/blockfs/blockfs/node/spark"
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

	tasks    *task.Group
	counters *activity.Counters
	copies   *local.Copies
	peers    *peer.Client
	reader   *read.Reader
	outputs  *spark.MapOutputs
	commands *command.Service

	drained     chan struct{}
	requestStop func() // closes that

	syncedDrafts atomic.Int64  // that are open
	publishes    atomic.Uint64 // drafts that have ended

	mu     sync.Mutex
	drafts map[block.Ino]*draft
}

// Self describes this node.
func (n *Node) Self() block.Node { return n.self }

// Commands returns what answers commands and the monitor.
func (n *Node) Commands() *command.Service { return n.commands }

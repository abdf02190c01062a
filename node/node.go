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
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/blockfs/blockfs/gossip"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/store"
)

// Config describes a node.
type Config struct {
	StateDir      string
	SecretFile    string
	Join          []string
	Listen        string // "" for the default
	Master        bool
	Name          string // "" for the last one, or a new one
	Host, Rack    string
	Memory        int64
	Disks         []store.Disk // none for one in the state directory
	Timeout       time.Duration
	RepairRate    int64         // bytes a second; 0 for the default
	ScrubInterval time.Duration // likewise
	Plaintext     bool
	Log           *slog.Logger
}

// Dirs lists the state directory and the disks.
func (cfg Config) Dirs() []string {
	dirs := []string{cfg.StateDir}
	for _, disk := range cfg.Disks {
		dirs = append(dirs, disk.Dir)
	}
	return dirs
}

// Node is a running member of a cluster.
type Node struct {
	self     block.Node
	log      *slog.Logger
	timeout  time.Duration
	state    *state
	endpoint *wire.Endpoint
	store    *store.Store
	gossip   *gossip.Cluster
	server   *master.Server // nil unless the node is a master
	witness  *witness       // likewise
	master   *master.Client
	ready    chan struct{} // closed once master is set
	closers  []func() error

	neighbours *neighbours
	repairRate *rate.Limiter
	drained    chan struct{}
	retire     func() // closes that

	life           context.Context
	background     sync.WaitGroup
	activity       activity
	sent, received atomic.Int64
	syncedDrafts   atomic.Int64  // that are open
	publishes      atomic.Uint64 // drafts that have ended

	mu      sync.Mutex
	drafts  map[block.Ino]*draft
	fetches map[block.VersionID]*fetch
}

// spawn runs work that Close waits for, unless the node is closing.
func (n *Node) spawn(work func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.life.Err() == nil {
		n.background.Go(work)
	}
}

// every runs work at intervals, for as long as the node lives.
func (n *Node) every(interval time.Duration, work func()) {
	n.spawn(func() {
		for ticks := time.Tick(interval); ; {
			select {
			case <-n.life.Done():
				return
			case <-ticks:
				work()
			}
		}
	})
}

func (n *Node) onClose(closer func() error) { n.closers = append(n.closers, closer) }

// Close stops the node. It abandons the puts that are still open, and saves other files.
func (n *Node) Close() error {
	var err error
	for _, closer := range slices.Backward(n.closers) {
		err = errors.Join(err, closer())
	}
	return err
}

// Self describes this node.
func (n *Node) Self() block.Node { return n.self }

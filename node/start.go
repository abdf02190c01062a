package node

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/blockfs/blockfs/gossip"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/store"
)

// Start founds, joins or returns to a cluster. The context bounds only the start.
func Start(ctx context.Context, cfg Config) (*Node, error) {
	n := &Node{
		log:     cfg.Log,
		timeout: cfg.Timeout,
		ready:   make(chan struct{}),
		drafts:  map[block.Ino]*draft{},
		fetches: map[block.VersionID]*fetch{},

		activity:   activity{started: time.Now()},
		neighbours: newNeighbours(),
		repairRate: rate.NewLimiter(rate.Limit(cmp.Or(cfg.RepairRate, DefaultRepairRate)), block.ChunkSize),
		drained:    make(chan struct{}),
	}
	n.retire = sync.OnceFunc(func() { close(n.drained) })
	if err := n.start(ctx, cfg); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Node) start(ctx context.Context, cfg Config) error {
	state, err := openState(cfg)
	if err != nil {
		return err
	}
	n.state = state
	n.onClose(state.dir.Close)
	secret, err := state.secret(cfg)
	if err != nil {
		return err
	}
	if n.endpoint, err = state.listen(ctx, cfg, secret); err != nil {
		return err
	}
	n.onClose(n.endpoint.Close)
	survey, err := n.refuseIfCopy(cfg)
	if err != nil {
		return err
	}
	if err := n.openStore(cfg, state); err != nil {
		return err
	}
	n.self = block.Node{
		ID: state.Node, Run: rand.Uint64(), Name: state.Name, Addr: n.endpoint.Addr(),
		Host: cfg.Host, Rack: cfg.Rack, Master: state.isMaster, Capacity: n.store.Capacity(),
	}
	// An old copy of a founder's state directory does not know of the masters added since.
	state.OtherMasters = state.OtherMasters || len(survey.Masters) > 0
	if err := n.startMaster(cfg); err != nil {
		return err
	}
	if n.server != nil {
		if err := n.server.CheckAlone(ctx, survey.Masters, false); err != nil {
			return err
		}
	}
	var onChange func(block.Node, bool)
	if n.server != nil {
		onChange, n.self.Generation = n.server.Hear, n.server.Generation()
	}
	n.onClose(n.endpoint.Close) // again, so that handlers end before what they use
	if n.gossip, err = gossip.Start(gossip.Config{
		Self: n.self, Endpoint: n.endpoint, Secret: secret, Seeds: state.seedsAndLastAddr(cfg), Log: n.log, OnChange: onChange,
	}); err != nil {
		return err
	}
	n.onClose(n.gossip.Close)
	displaced := n.watchForDuplicates()
	if err := n.register(ctx, displaced, state); err != nil {
		return err
	}
	n.stopWhen(displaced)
	n.keepRemembering()
	n.followAddress(cfg, secret)
	n.keepScrubbing(cmp.Or(cfg.ScrubInterval, DefaultScrubInterval))
	return n.recoverDrafts(ctx)
}

func (n *Node) openStore(cfg Config, state *state) (err error) {
	disks := cfg.Disks
	if len(disks) == 0 {
		disks = []store.Disk{{Dir: cfg.StateDir}}
	}
	// The disks are about to be marked with this identity.
	if err := state.save(); err != nil && state.LastRun == 0 {
		return err
	}
	n.store, err = store.Open(store.Config{Cluster: state.Cluster, Node: state.Node, Memory: cfg.Memory, Disks: disks, State: cfg.StateDir, Log: n.log})
	if err == nil {
		n.onClose(n.store.Close)
	}
	return err
}

func (n *Node) register(ctx, displaced context.Context, state *state) (err error) {
	var stop context.CancelFunc
	n.life, stop = context.WithCancel(context.Background())
	n.onClose(func() error { stop(); return nil })
	// The master names a node as a holder, or a peer, as soon as it has registered.
	n.serve()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(displaced, cancel)()
	n.master, err = master.Connect(ctx, master.ClientConfig{
		Self: n.self, LastRun: state.LastRun, Known: state.Known, Endpoint: n.endpoint, Masters: n.gossip.Masters,
		Holdings: n.store, Adopt: n.adopt, Load: n.loadWithCatalog, Timeout: n.timeout, Log: n.log,
	})
	if displaced.Err() != nil && err != nil {
		return errors.New("another run of this node has its place") // Close adds which
	} else if err != nil {
		return err
	}
	close(n.ready)
	n.onClose(func() error {
		n.saveOpenFiles() // before stop, so that it can still reach the master
		stop()
		n.master.Close()
		if displaced.Err() == nil {
			n.retireIfDrained()
		}
		n.background.Wait()
		return ignoreNoSpace(n.remember())
	})
	return ignoreNoSpace(n.remember()) // a node on a full disk must start, for blocks to be removed
}

// retireIfDrained makes sure that a drained node is not listed as away.
func (n *Node) retireIfDrained() {
	select {
	case <-n.drained:
		if err := n.master.Retire(); err != nil {
			n.log.Warn("this node was drained, but may be listed as away: forget it", "error", err)
		}
	default:
	}
}

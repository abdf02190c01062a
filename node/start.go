package node

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/netip"
	"sync"

	"github.com/blockfs/blockfs/gossip"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/client"
	"github.com/blockfs/blockfs/node/activity"
	"github.com/blockfs/blockfs/node/address"
	"github.com/blockfs/blockfs/node/duplicate"
	"github.com/blockfs/blockfs/node/identity"
	"github.com/blockfs/blockfs/node/recovery"
	"github.com/blockfs/blockfs/store"
)

// Start founds, joins or returns to a cluster. The context bounds only the start.
func Start(ctx context.Context, cfg Config) (*Node, error) {
	n := &Node{
		log:      cfg.Log,
		timeout:  cfg.Timeout,
		tasks:    task.NewGroup(),
		counters: activity.New(),
		drained:  make(chan struct{}),
	}
	n.requestStop = sync.OnceFunc(func() { close(n.drained) })
	if err := n.start(ctx, cfg); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

// start takes each step in turn. A step that opens something adds its closer, so Close
// undoes a start that has failed at any point.
func (n *Node) start(ctx context.Context, cfg Config) error {
	addresses, err := n.listen(ctx, cfg)
	if err != nil {
		return err
	}
	otherMasters, err := duplicate.CheckAtStart(n.endpoint, n.state)
	if err != nil {
		return err
	}
	if err := n.openStore(cfg); err != nil {
		return err
	}
	if err := n.startMaster(ctx, cfg, otherMasters); err != nil {
		return err
	}
	if err := n.joinGossip(cfg, addresses.Secret); err != nil {
		return err
	}
	displaced := n.watchForDuplicates()
	if err := n.register(ctx, displaced, cfg); err != nil {
		return err
	}
	n.stopIfDisplaced(displaced)
	n.keepSavingState()
	address.Follow(n.tasks, addresses, n.endpoint, n.moveTo)
	return n.recoverDrafts(ctx)
}

// listen locks the state directory, and opens the node's port.
func (n *Node) listen(ctx context.Context, cfg Config) (addresses address.Config, err error) {
	if n.state, err = identity.Open(cfg.forIdentity()); err != nil {
		return addresses, err
	}
	n.onClose(n.state.Close)
	loadSecret := wire.LoadSecret
	if n.state.Record().IsFounding() {
		loadSecret = wire.EnsureSecret // only a founder may make one
	}
	secret, err := loadSecret(cfg.SecretFile)
	if err != nil {
		return addresses, err
	}
	addresses = cfg.forAddress(n.state, secret)
	if n.endpoint, err = address.Listen(ctx, addresses); err == nil {
		n.onClose(n.endpoint.Close)
	}
	return addresses, err
}

func (n *Node) openStore(cfg Config) (err error) {
	// The disks are about to be marked with this identity, so a new one must be saved first.
	record := n.state.Record()
	if err := n.state.Save(); err != nil && record.LastRun == 0 {
		return err
	}
	if n.store, err = store.Open(cfg.forStore(record)); err == nil {
		n.onClose(n.store.Close)
	}
	return err
}

// startMaster starts the node's own master, if it is one. It takes the masters that
// other nodes have just told of.
func (n *Node) startMaster(ctx context.Context, cfg Config, others []block.Node) (err error) {
	// An old copy of a founder's state directory does not know of the masters added since.
	n.state.Update(func(r *identity.Record) { r.OtherMasters = r.OtherMasters || len(others) > 0 })
	if !n.state.IsMaster() {
		return nil
	}
	if n.ownMaster, err = startOwnMaster(cfg, n.state, n.endpoint); err != nil {
		return err
	}
	n.onClose(n.ownMaster.close)
	return n.ownMaster.server.CheckAlone(ctx, others, false)
}

// joinGossip describes this run of the node, and announces it.
func (n *Node) joinGossip(cfg Config, secret wire.Secret) (err error) {
	record := n.state.Record()
	n.self = block.Node{
		ID: record.Node, Run: rand.Uint64(), Name: record.Name, Addr: n.endpoint.Addr(),
		Host: cfg.Host, Rack: cfg.Rack, Master: n.state.IsMaster(), Capacity: n.store.Capacity(),
	}
	var onChange func(node block.Node, alive bool)
	if m := n.ownMaster; m != nil {
		onChange, n.self.Generation = m.server.Hear, m.server.Generation()
	}
	n.onClose(n.endpoint.Close) // again, so that its handlers end before the store and the master do
	n.gossip, err = gossip.Start(gossip.Config{
		Self: n.self, Endpoint: n.endpoint, Secret: secret, Seeds: n.state.SeedsAndLastAddr(), Log: n.log, OnChange: onChange,
	})
	if err == nil {
		n.onClose(n.gossip.Close)
	}
	return err
}

// watchForDuplicates returns a context that ends if the node must give way to another
// run of itself. Close then says which.
func (n *Node) watchForDuplicates() (displaced context.Context) {
	cfg := duplicate.Config{
		Gossip: n.gossip,
		Leads:  func(ctx context.Context, other block.Node) (bool, bool) { return client.Leads(ctx, n.endpoint, other) },
	}
	if n.ownMaster != nil {
		cfg.Master = n.ownMaster.server
	}
	watcher := duplicate.Watch(cfg)
	n.onClose(watcher.Close)
	client.OnDuplicate(n.endpoint, n.self, watcher.GiveWayTo)
	return watcher.Displaced()
}

// recoverDrafts publishes the drafts that were open when the node last stopped, and then
// goes on looking for more.
func (n *Node) recoverDrafts(ctx context.Context) error {
	client.ServeDrafts(n.endpoint, n.drafts)
	kept := recovery.New(n.publisher, n.drafts)
	kept.Run(ctx)
	n.tasks.Every(recovery.Interval, func() { kept.Run(n.tasks.Context()) })
	return ctx.Err()
}

// moveTo has the node listen at another IP of its machine.
func (n *Node) moveTo(ip netip.Addr) error {
	err := n.gossip.Move(ip)
	if err == nil {
		n.master.Reregister()
	}
	return err
}

// Vote returns once a node that is a master counts as one. It is called when nothing else
// of the start can fail, since a second master that then stopped would stop the cluster.
func (n *Node) Vote(ctx context.Context) error {
	if n.ownMaster == nil {
		return nil
	}
	return n.ownMaster.vote(ctx)
}

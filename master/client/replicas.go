package client

import (
	"context"
	"log/slog"

	"golang.org/x/sync/errgroup"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/client/session"
	"github.com/blockfs/blockfs/master/proto"
)

// maxConcurrentAdds is how many replicas a node fetches or checks at once for one call.
const maxConcurrentAdds = 4

// replicaKeeper changes the node's copies as the leader says: by the orders in the
// replies to heartbeats, and by the calls with which it repairs blocks.
type replicaKeeper struct {
	self       block.NodeID
	store      Store
	addReplica func(proto.ReplicaRequest) error
	log        *slog.Logger
	session    *session.Session
	inventory  *inventory
	heartbeat  *heartbeat
	orders     chan proto.Orders
}

func newReplicaKeeper(cfg Config, s *session.Session, inventory *inventory, heartbeat *heartbeat) *replicaKeeper {
	return &replicaKeeper{
		self: cfg.Self.ID, store: cfg.Store, addReplica: cfg.AddReplica, log: cfg.Log,
		session: s, inventory: inventory, heartbeat: heartbeat, orders: make(chan proto.Orders, 1),
	}
}

// run carries out the orders that regular heartbeats bring, until the context ends.
func (k *replicaKeeper) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case orders := <-k.orders:
			k.carryOut(orders)
		}
	}
}

func (k *replicaKeeper) carryOut(orders proto.Orders) {
	if len(orders.SetAside) > 0 {
		err := k.store.SetAside(orders.SetAside...)
		k.log.Warn("replicas that the recovered catalog lacks are set aside in lost+found", "count", len(orders.SetAside), "error", err)
	}
	k.store.Drop(orders.Drop...)
	k.store.Pin(orders.Pin...)
}

// add answers proto.AddReplicasCall. It reports the new replicas before it returns.
func (k *replicaKeeper) add(req proto.AddReplicasRequest) ([]proto.ReplicaResult, error) {
	if req.Node != k.self {
		return nil, block.ErrUnreachable.Errorf("another node has taken its address")
	}
	results := make([]proto.ReplicaResult, len(req.Replicas))
	var work errgroup.Group
	work.SetLimit(maxConcurrentAdds)
	for i, replica := range req.Replicas {
		work.Go(func() error {
			if err := k.addReplica(replica); err != nil {
				results[i].Err = block.Portable(err)
			}
			return nil
		})
	}
	_ = work.Wait() // the failures are in results
	_, err := k.heartbeat.sendFresh()
	return results, err
}

// drop answers proto.DropReplicasCall, and reports the drops before it returns. It obeys
// only in the epoch in which the leader counted the replicas, because the leader of a
// later epoch may be relying on them.
func (k *replicaKeeper) drop(req proto.InEpoch[[]block.VersionID]) (proto.None, error) {
	sameEpoch := func() bool {
		l := k.session.Current()
		return l != nil && l.Epoch() == req.Epoch
	}
	if !k.inventory.dropIf(req.Body, sameEpoch) {
		return proto.None{}, block.ErrUnregistered
	}
	_, err := k.heartbeat.sendFresh()
	return proto.None{}, err
}

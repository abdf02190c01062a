package node

import (
	"context"
	"sync"
	"time"

	"github.com/blockfs/blockfs/gossip"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master"
)

// A node whose state directory is a copy of a running node's is refused before it
// opens its store or its journal, or joins the gossip, if any member that it knows can
// reach the original. If the two meet only later, the leader refuses the one that has
// no session. Where one of them is itself a leader, they settle it between them.

// duplicateInterval is how often a node looks for another run of itself.
const duplicateInterval = 250 * time.Millisecond

// refuseIfCopy fails if another run of this node answers.
func (n *Node) refuseIfCopy(cfg Config) (survey gossip.Survey, _ error) {
	if !n.state.fresh {
		survey = gossip.Inquire(n.endpoint, n.state.Node, n.state.seedsAndLastAddr(cfg))
	}
	if len(survey.Running) > 0 {
		return survey, survey.Running[0].CopyError()
	}
	return survey, nil
}

// watchForDuplicates returns a context that ends if the node must give way to another
// run of itself, with the error that Close then returns as its cause.
func (n *Node) watchForDuplicates() (displaced context.Context) {
	displaced, displace := context.WithCancelCause(context.Background())
	giveWay := func(other block.Node) { displace(other.CopyError()) }
	master.OnDuplicate(n.endpoint, n.self, giveWay)

	ctx, stop := context.WithCancel(displaced)
	var watching sync.WaitGroup
	watching.Go(func() {
		for ticks := time.Tick(duplicateInterval); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			for _, other := range n.gossip.Duplicates() {
				if n.mustGiveWayTo(ctx, other) {
					giveWay(other.Node)
				}
			}
			if n.server != nil {
				if err := n.server.CheckAlone(ctx, n.gossip.Masters(), true); err != nil {
					displace(err)
				}
			}
		}
	})
	n.onClose(func() error {
		stop()
		watching.Wait()
		return context.Cause(displaced)
	})
	return displaced
}

func (n *Node) mustGiveWayTo(ctx context.Context, other gossip.Duplicate) bool {
	leads, alone := master.Leads(ctx, n.endpoint, other.Node)
	if alone || n.server != nil && n.server.IsAlone() {
		return other.Earlier // they follow different catalogs, so no leader sees both
	}
	return leads
}

// stopWhen closes Drained when the node is displaced, so that it is unmounted and closed.
func (n *Node) stopWhen(displaced context.Context) {
	n.spawn(func() {
		select {
		case <-n.life.Done():
		case <-displaced.Done():
			n.master.Close() // so that no call waits for a master that will not have the node
			n.retire()
		}
	})
}

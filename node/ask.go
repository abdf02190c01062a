package node

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master"
)

const (
	maxNodesAsked = 256 // at once
	// livenessInterval is how often a long call checks that its peer is alive.
	livenessInterval = 250 * time.Millisecond
)

// askAll makes a call to every live node, and fails with the names of those that do.
func askAll[Req, Rep any](ctx context.Context, n *Node, method wire.Method[Req, Rep], timeout time.Duration, req Req) (map[block.Node]Rep, error) {
	status, err := n.master.Status(ctx, false)
	answers := map[block.Node]Rep{}
	var mu sync.Mutex
	forEachNode(status, func(peer block.Node) {
		answer, failure := callWhileAlive(n, peer, method, timeout, req)
		mu.Lock()
		defer mu.Unlock()
		if answers[peer] = answer; failure != nil {
			err = errors.Join(err, fmt.Errorf("node %s: %w", peer.Name, failure))
		}
	})
	return answers, err
}

// callWhileAlive makes a call that may rightly take long. It gives up when this node
// stops, or when gossip has counted the peer as dead for peerTimeout. A frozen peer
// keeps its connections open, so nothing else would show that it is gone.
func callWhileAlive[Req, Rep any](n *Node, peer block.Node, method wire.Method[Req, Rep], timeout time.Duration, req Req) (Rep, error) {
	ctx, cancel := context.WithCancelCause(n.life)
	defer cancel(nil)
	go func() {
		for seen, ticks := time.Now(), time.Tick(livenessInterval); time.Since(seen) < peerTimeout; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			if _, alive := n.gossip.Member(peer.ID); alive || peer.ID == n.self.ID {
				seen = time.Now()
			}
		}
		cancel(errPeerDead)
	}()
	reply, err := method.CallContext(ctx, n.endpoint, peer.Addr, timeout, req)
	if err != nil && errors.Is(context.Cause(ctx), errPeerDead) {
		err = errPeerDead
	}
	return reply, err
}

var errPeerDead = block.ErrUnreachable.Errorf("it has stopped answering")

func forEachNode(status master.Status, ask func(block.Node)) {
	var calls errgroup.Group
	calls.SetLimit(maxNodesAsked)
	for _, peer := range status.Nodes {
		calls.Go(func() error {
			ask(peer.Node)
			return nil
		})
	}
	_ = calls.Wait()
}

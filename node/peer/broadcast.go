package peer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/proto"
)

const (
	maxNodesAtOnce = 256
	// livenessInterval is how often a long call checks that its peer is alive.
	livenessInterval = 250 * time.Millisecond
)

var errPeerDead = block.ErrUnreachable.Errorf("it has stopped answering")

// ForEachNode calls a function for each node, many at once, and waits for them all.
func ForEachNode(nodes []proto.NodeStatus, call func(block.Node)) {
	var calls errgroup.Group
	calls.SetLimit(maxNodesAtOnce)
	for _, node := range nodes {
		calls.Go(func() error {
			call(node.Node)
			return nil
		})
	}
	_ = calls.Wait()
}

// broadcast makes a call to every live node, this one included. Its error names each
// node that failed.
func broadcast[Req, Rep any](ctx context.Context, c *Client, method wire.Method[Req, Rep], timeout time.Duration, req Req) (map[block.Node]Rep, error) {
	status, err := c.nodes.Status(ctx, false)
	answers := map[block.Node]Rep{}
	var mu sync.Mutex
	ForEachNode(status.Nodes, func(node block.Node) {
		answer, failure := callWhileAlive(c, node, method, timeout, req)
		mu.Lock()
		defer mu.Unlock()
		answers[node] = answer
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("node %s: %w", node.Name, failure))
		}
	})
	return answers, err
}

// callWhileAlive makes a call that may rightly take long. It gives up when this node
// stops, or when gossip has counted the peer as dead for stepTimeout. A frozen peer
// keeps its connections open, so nothing else would show that it is gone.
func callWhileAlive[Req, Rep any](c *Client, node block.Node, method wire.Method[Req, Rep], timeout time.Duration, req Req) (Rep, error) {
	ctx, cancel := context.WithCancelCause(c.cfg.Tasks.Context())
	defer cancel(nil)
	go func() {
		for seen, ticks := time.Now(), time.Tick(livenessInterval); time.Since(seen) < stepTimeout; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			if _, alive := c.Member(node.ID); alive || node.ID == c.cfg.Self.ID {
				seen = time.Now()
			}
		}
		cancel(errPeerDead)
	}()
	reply, err := method.CallContext(ctx, c.cfg.Endpoint, node.Addr, timeout, req)
	if err != nil && errors.Is(context.Cause(ctx), errPeerDead) {
		err = errPeerDead
	}
	return reply, err
}

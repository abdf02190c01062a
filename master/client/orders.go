package client

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// adopters is how many replicas a node makes or checks at once.
const adopters = 4

// obey is the worker that carries out the orders in the answers to heartbeats.
func (c *Client) obey(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case given := <-c.orders:
			c.carryOut(given)
		}
	}
}

func (c *Client) carryOut(o proto.Orders) {
	if len(o.SetAside) > 0 {
		err := c.cfg.Holdings.SetAside(o.SetAside...)
		c.cfg.Log.Warn("replicas that the recovered catalog lacks are set aside in lost+found", "count", len(o.SetAside), "error", err)
	}
	c.cfg.Holdings.Drop(o.Drop...)
	c.cfg.Holdings.Pin(o.Pin...)
}

// adopt makes or checks replicas, and reports them before it answers.
func (c *Client) adopt(req proto.AddReplicasRequest) ([]proto.ReplicaResult, error) {
	if req.Node != c.cfg.Self.ID {
		return nil, block.ErrUnreachable.Errorf("another node has taken its address")
	}
	outcomes := make([]proto.ReplicaResult, len(req.Replicas))
	var work errgroup.Group
	work.SetLimit(adopters)
	for i, replica := range req.Replicas {
		work.Go(func() error {
			if err := c.cfg.Adopt(replica); err != nil {
				outcomes[i].Err = block.Portable(err)
			}
			return nil
		})
	}
	_ = work.Wait() // the failures are in outcomes
	_, err := c.freshBeat()
	return outcomes, err
}

package client

import (
	"context"
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/proto"
)

const (
	// retryDelay is the pause between attempts to reach the leader.
	retryDelay = 50 * time.Millisecond
	// findLeaderTimeout is how long the masters are asked which of them leads, before
	// the list of masters is read again.
	findLeaderTimeout = time.Second
)

var (
	errNoMaster = block.ErrUnreachable.Errorf("no master is among the live nodes")
	errNoLeader = block.ErrUnreachable.Errorf("none of the masters leads: a majority of them must be running")
)

// findLeader returns the leader's address. It asks all the masters at once, so that
// a silent one costs nothing.
func findLeader(ctx context.Context, endpoint *wire.Endpoint, masters []block.Node) (string, error) {
	if len(masters) == 0 {
		return "", errNoMaster
	}
	ctx, cancel := context.WithTimeout(ctx, findLeaderTimeout)
	var asking sync.WaitGroup
	defer asking.Wait()
	defer cancel()
	leaders, stopped := make(chan string, len(masters)), make(chan error, len(masters))
	for _, master := range masters {
		asking.Go(func() {
			for delay := time.Millisecond; ; delay = min(2*delay, retryDelay) {
				reply, _ := proto.DescribeCall.CallContext(ctx, endpoint, master.Addr, 0, proto.None{})
				switch {
				case reply.Leads:
					leaders <- master.Addr
					return
				case reply.Stopped:
					stopped <- block.ErrCorrupt.Errorf("master %s has stopped: %s", master.Name, reply.Failure)
					return
				case !task.Sleep(ctx, delay):
					return
				}
			}
		})
	}
	select {
	case addr := <-leaders:
		return addr, nil
	case <-ctx.Done():
	}
	if len(stopped) == len(masters) {
		return "", <-stopped
	}
	return "", errNoLeader
}

// Leads asks whether a node is the leading master and, if so, whether it is the only master.
func Leads(ctx context.Context, endpoint *wire.Endpoint, node block.Node) (leads, alone bool) {
	reply, _ := proto.DescribeCall.CallContext(ctx, endpoint, node.Addr, proto.LeaseDuration, proto.None{})
	return reply.Leads, reply.Leads && reply.Voters == 1
}

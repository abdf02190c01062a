package node

import (
	"context"
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master"
)

var retireCall = wire.Method[block.NodeID, struct{}]{Name: "node.retire"}

// Drain starts to move a node's blocks away, or says how far that has got. It goes
// on only while it is asked about at least once a second. Once it is done, that node has left
// the cluster, and stops; this one does when stop is called.
func (n *Node) Drain(ctx context.Context, name string) (progress master.Draining, stop func(), err error) {
	progress, err = n.master.Drain(ctx, name)
	switch {
	case err != nil || !progress.Done:
		return progress, nil, err
	case progress.Node.ID == n.self.ID:
		return progress, n.retire, n.leaveForGood()
	}
	_, err = retireCall.CallContext(n.life, n.endpoint, progress.Node.Addr, peerTimeout, progress.Node.ID)
	if err != nil {
		// It may have stopped before it could answer.
		if _, again := n.master.Drain(ctx, name); errors.Is(again, block.ErrNotFound) {
			err = nil
		}
	}
	return progress, nil, err
}

func (n *Node) serveRetire(id block.NodeID) (struct{}, error) {
	if id != n.self.ID {
		return struct{}{}, errNotThisNode
	}
	err := n.awaitReady()
	if err == nil {
		defer n.retire()
		err = n.leaveForGood()
	}
	return struct{}{}, err
}

var errNotThisNode = block.ErrUnreachable.Errorf("another node has taken its address")

// leaveForGood makes the node a plain one, should it ever be started again.
func (n *Node) leaveForGood() error {
	n.master.Close()
	n.state.edit(func(saved *identity) { saved.Master, saved.Joined = false, true })
	return ignoreNoSpace(n.remember())
}

// Drained is closed once the node has been drained, or displaced by a copy of itself, and should be closed.
func (n *Node) Drained() <-chan struct{} { return n.drained }

// Forget gives up on a node that is away.
func (n *Node) Forget(ctx context.Context, name string) error { return n.master.Forget(ctx, name) }

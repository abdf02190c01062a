package node

import (
	"context"
	"errors"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node/identity"
)

// Close stops the node. It abandons the puts that are still open, and saves other files.
func (n *Node) Close() error {
	var err error
	for _, closer := range slices.Backward(n.closers) {
		err = errors.Join(err, closer())
	}
	return err
}

// onClose adds a step to Close, which takes them in reverse order.
func (n *Node) onClose(closer func() error) { n.closers = append(n.closers, closer) }

// Drained is closed when the node wants to be unmounted and closed: it has been drained,
// or displaced by another run of itself.
func (n *Node) Drained() <-chan struct{} { return n.drained }

// leaveMaster is the first step of Close, for a node that has registered.
func (n *Node) leaveMaster(displaced context.Context) error {
	n.drafts.Stop(n.master.Registered) // first, since it needs the tasks and the master
	n.tasks.Stop()
	n.master.Close()
	if displaced.Err() == nil {
		n.unlistIfDrained()
	}
	n.tasks.Wait()
	return block.IgnoreNoSpace(n.saveState())
}

// unlistIfDrained keeps a drained node from being listed as away.
func (n *Node) unlistIfDrained() {
	select {
	case <-n.drained:
		if err := n.master.Retire(); err != nil {
			n.log.Warn("this node was drained, but may be listed as away: forget it", "error", err)
		}
	default:
	}
}

// leaveCluster follows a drain. The node is no master, should it ever be started again.
func (n *Node) leaveCluster() error {
	n.master.Close()
	n.state.Update(func(r *identity.Record) { r.Master, r.Joined = false, true })
	return block.IgnoreNoSpace(n.saveState())
}

// retire follows a drain that was run from another node.
func (n *Node) retire() error {
	defer n.requestStop()
	return n.leaveCluster()
}

func (n *Node) stopIfDisplaced(displaced context.Context) {
	n.tasks.Go(func() {
		select {
		case <-n.tasks.Context().Done():
		case <-displaced.Done():
			n.master.Close() // so that no call waits for a master that will not have the node
			n.requestStop()
		}
	})
}

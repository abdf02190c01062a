package node

import (
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
)

var verifyCall = wire.Method[block.Version, struct{}]{Name: "node.verify"}

// challenge has a holder check its copy, after bad bytes came from it. They may
// have been damaged on the way, so only the holder can condemn the copy.
func (n *Node) challenge(holder block.Node, v block.Version) {
	n.log.Warn("a peer served a bad copy", "node", holder.Name, "version", v.ID)
	n.spawn(func() {
		_, _ = verifyCall.Call(n.endpoint, holder.Addr, firstTryTimeout, v) // it finishes without us
	})
}

func (n *Node) verifyCopy(v block.Version) (struct{}, error) {
	if err := n.awaitReady(); err != nil {
		return struct{}{}, err
	}
	role := n.store.State(v.ID).Role
	copied, err := n.store.OpenUnchecked(v.ID, v.Size)
	if err == nil {
		err = copied.Verify(v)
		copied.Close()
	}
	if errors.Is(err, block.ErrCorrupt) && role == block.Replica {
		n.restore(v, block.RDD{})
	}
	return struct{}{}, err
}

// restore replaces this node's bad replica from a good copy, in the background.
func (n *Node) restore(v block.Version, rdd block.RDD) {
	if v.Size == 0 || !v.Level.Disk() {
		return
	}
	f := n.joinFetch(v, rdd, block.Replica, nil)
	n.spawn(func() {
		defer f.leave()
		if err := ignoreNotFound(f.fetchAll(n.life)); err != nil {
			n.log.Error("cannot replace a bad copy", "version", v.ID, "error", err)
		}
	})
}

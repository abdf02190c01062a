package node

import (
	"context"

	"github.com/blockfs/blockfs/master"
)

// Status describes the cluster. This node's own figures are exact; those of
// others are as of their last heartbeat.
func (n *Node) Status(ctx context.Context) (master.Status, error) {
	if err := n.master.Reclaim(ctx); err != nil {
		return master.Status{}, err
	}
	return n.master.Status(ctx, true)
}

// Space adds up the tiers of all live nodes.
func (n *Node) Space(ctx context.Context) (total, free int64, err error) {
	n.master.Report()
	status, err := n.master.Status(ctx, false)
	for _, node := range status.Nodes {
		total += node.Used.Memory + node.Used.Disk + node.Free.Memory + node.Free.Disk
		free += node.Free.Memory + node.Free.Disk
	}
	return total, free, err
}

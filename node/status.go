package node

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/master/catalog"
)

// Locations returns the copies of a block on live nodes: replicas, then cached
// copies, each by the name of their node.
func (n *Node) Locations(ctx context.Context, file block.Ino) ([]master.Location, error) {
	n.master.Report()
	for gone := block.VersionID(0); ; {
		view, err := n.master.Lookup(ctx, catalog.Self(file))
		if err != nil || view.Version.ID == gone {
			return nil, err
		}
		locations, err := n.master.Locate(ctx, view.Version.ID)
		if errors.Is(err, block.ErrNotFound) {
			gone = view.Version.ID
			continue
		}
		slices.SortFunc(locations, func(a, b master.Location) int {
			return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(a.Node.Name, b.Node.Name))
		})
		return locations, err
	}
}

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

package node

import (
	"cmp"
	"context"
	"runtime"
	"runtime/metrics"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master"
)

// Status describes the cluster. This node's own figures are exact; those of
// others are as of their last heartbeat.
func (n *Node) Status(ctx context.Context) (master.Status, error) {
	n.store.Measure()
	if err := n.master.Reclaim(ctx); err != nil {
		return master.Status{}, err
	}
	return n.master.Status(ctx, true)
}

// Sample is Status without the census of blocks.
func (n *Node) Sample(ctx context.Context) (master.Status, error) {
	n.master.Report()
	return n.master.Status(ctx, false)
}

// Space adds up the tiers of all live nodes.
func (n *Node) Space(ctx context.Context) (total, free int64, err error) {
	status, err := n.Sample(ctx)
	for _, node := range status.Nodes {
		total += node.Used.Memory + node.Used.Disk + node.Free.Memory + node.Free.Disk
		free += node.Free.Memory + node.Free.Disk
	}
	return total, free, err
}

// Load describes this node now, without asking anyone.
func (n *Node) Load() master.Load {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(heap)
	return master.Load{
		Usage: n.store.Usage(), Activity: n.activitySoFar(),
		Goroutines: runtime.NumGoroutine(), Heap: heap[0].Value.Uint64(), Problems: n.store.Problems(),
		DisksOutOfService: n.store.DisksOutOfService(),
	}
}

// Registered reports whether the node is in touch with a master, and so can serve.
func (n *Node) Registered() bool { return n.master.Registered() }

// LiveNodes lists the nodes that gossip sees: this one, the masters, then the rest, by name.
func (n *Node) LiveNodes() []block.Node {
	rank := func(member block.Node) int {
		switch {
		case member.ID == n.self.ID:
			return 0
		case member.Master:
			return 1
		}
		return 2
	}
	members := n.gossip.Members()
	slices.SortFunc(members, func(a, b block.Node) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Name, b.Name)) })
	return members
}

// Overview sums up all blocks, whatever their modes.
func (n *Node) Overview(ctx context.Context) (master.Overview, error) { return n.master.Overview(ctx) }

// Search finds blocks by part of their path, whatever their modes.
func (n *Node) Search(ctx context.Context, text string) (master.Matches, error) {
	return n.master.Search(ctx, text)
}

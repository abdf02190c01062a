package command

import (
	"cmp"
	"context"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// Self describes this node.
func (s *Service) Self() block.Node { return s.cfg.Self }

// Registered reports whether the node is in touch with a master, and so can serve.
func (s *Service) Registered() bool { return s.cfg.Registered() }

// Load describes this node now, without asking anyone.
func (s *Service) Load() proto.Load { return s.cfg.Counters.Load(s.cfg.Store) }

// CountError counts a user's call that has failed, for Load.
func (s *Service) CountError() { s.cfg.Counters.AddError() }

// Status describes the cluster. This node's own figures are exact; those of others are
// as of their last heartbeat.
func (s *Service) Status(ctx context.Context) (proto.Status, error) {
	s.cfg.Store.Measure()
	if err := s.cfg.Locations.Reclaim(ctx); err != nil {
		return proto.Status{}, err
	}
	return s.cfg.Admin.Status(ctx, true)
}

// Sample is a cheaper Status: it does not count the blocks, or measure the disks afresh.
func (s *Service) Sample(ctx context.Context) (proto.Status, error) {
	s.cfg.Locations.Report()
	return s.cfg.Admin.Status(ctx, false)
}

// Space adds up the tiers of all live nodes.
func (s *Service) Space(ctx context.Context) (total, free int64, err error) {
	status, err := s.Sample(ctx)
	for _, node := range status.Nodes {
		total += node.Used.Memory + node.Used.Disk + node.Free.Memory + node.Free.Disk
		free += node.Free.Memory + node.Free.Disk
	}
	return total, free, err
}

// LiveNodes lists the nodes that gossip sees: this one, the masters, then the rest, by
// name. It needs no master.
func (s *Service) LiveNodes() []block.Node {
	rank := func(member block.Node) int {
		switch {
		case member.ID == s.cfg.Self.ID:
			return 0
		case member.Master:
			return 1
		}
		return 2
	}
	members := s.cfg.Members()
	slices.SortFunc(members, func(a, b block.Node) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Name, b.Name)) })
	return members
}

// Overview sums up all blocks, whatever their modes.
func (s *Service) Overview(ctx context.Context) (proto.Overview, error) {
	return s.cfg.Admin.Overview(ctx)
}

// Search finds blocks by part of their path, whatever their modes.
func (s *Service) Search(ctx context.Context, text string) (proto.SearchResult, error) {
	return s.cfg.Admin.Search(ctx, text)
}

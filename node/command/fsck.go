package command

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/peer"
)

const repairPoll = 200 * time.Millisecond

// Fsck checks every copy against its checksums, and then the catalog against itself and
// the copies. With repair, it waits in between until all that can be repaired has been.
func (s *Service) Fsck(ctx context.Context, repair bool, progress func(done, total int)) (proto.FsckReport, error) {
	found := proto.FsckReport{DamagedPaths: []proto.DamagedCopy{}, Unchecked: []string{}}
	status, err := s.cfg.Admin.Status(ctx, false)
	if err != nil {
		return found, err
	}
	s.scrubNodes(ctx, status.Nodes, &found, progress)
	if repair {
		if err := s.awaitRepairs(ctx, func(left int) { progress(found.Checked, found.Checked+left) }); err != nil {
			return found, err
		}
	}
	found.Audit, err = s.cfg.Admin.Audit(ctx)
	return found, err
}

// scrubNodes has all nodes check their copies at once, and adds what they find.
func (s *Service) scrubNodes(ctx context.Context, nodes []proto.NodeStatus, found *proto.FsckReport, progress func(done, total int)) {
	total := 0
	for _, node := range nodes {
		total += node.Copies
	}
	var mu sync.Mutex
	peer.ForEachNode(nodes, func(node block.Node) {
		err := s.cfg.Peers.Scrub(ctx, node, func(copies int, damaged []string) {
			mu.Lock()
			defer mu.Unlock()
			found.Add(node, copies, damaged)
			progress(found.Checked, max(total, found.Checked))
		})
		if err != nil {
			mu.Lock()
			defer mu.Unlock()
			found.Unchecked = append(found.Unchecked, fmt.Sprintf("node %s: %v", node.Name, err))
		}
	})
}

func (s *Service) awaitRepairs(ctx context.Context, progress func(left int)) error {
	if err := s.cfg.Admin.RepairNow(ctx); err != nil {
		return err
	}
	for ; ctx.Err() == nil; time.Sleep(repairPoll) {
		status, err := s.cfg.Admin.Status(ctx, false)
		if err != nil || status.Repairing == 0 && !status.Surveying {
			return err
		}
		progress(status.Repairing)
	}
	return block.ErrInterrupted
}

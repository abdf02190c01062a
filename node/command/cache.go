package command

import (
	"context"
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/read"
)

// Warm leaves a copy of an open version on this node, or on every live one. If it is
// interrupted, the copying goes on. It takes nil for a file that is open as a draft.
func (s *Service) Warm(ctx context.Context, opened *read.Version, everywhere bool) error {
	entry, err := wholeFile(opened)
	if err != nil {
		return err
	}
	view, life := proto.View{Entry: entry}, s.cfg.Tasks.Context()
	done := make(chan struct{})
	var failure error
	s.cfg.Tasks.Go(func() {
		defer close(done)
		if everywhere {
			failure = s.cfg.Peers.WarmAll(life, view)
			return
		}
		failure = s.cfg.Reader.Warm(life, view)
		s.cfg.Locations.Report()
	})
	if err := task.Await(ctx, done); err != nil {
		return err
	}
	return failure
}

// Uncache drops the cached copies of a group's blocks, but for those of a block that has
// no replica on a live node.
func (s *Service) Uncache(ctx context.Context, dir block.Ino, group block.Group) error {
	members, err := s.LocateMatching(ctx, dir, group.Has, false)
	var ids []block.VersionID
	for _, b := range members {
		if len(b.Copies) > 0 && b.Copies[0].Role == block.Replica {
			ids = append(ids, b.Version.ID)
		}
	}
	return errors.Join(err, s.cfg.Peers.UncacheAll(ctx, ids))
}

// Reserve sets some of this node's memory tier aside for a command, until release is called.
func (s *Service) Reserve(size int64) (release func(), err error) { return s.cfg.Copies.Reserve(size) }

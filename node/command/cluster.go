package command

import (
	"context"
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// Drain starts to move a node's blocks away, or says how far that has got. It goes on only
// while it is asked about at least once a second. Once it is done, that node has left the
// cluster, and stops. If that is this node, it stops only when the caller calls stop,
// which is otherwise nil, so that the answer can get out first.
func (s *Service) Drain(ctx context.Context, name string) (progress proto.DrainProgress, stop func(), err error) {
	progress, err = s.cfg.Admin.Drain(ctx, name)
	switch {
	case err != nil || !progress.Done:
		return progress, nil, err
	case progress.Node.ID == s.cfg.Self.ID:
		return progress, s.cfg.Stop, s.cfg.Leave()
	}
	if err = s.cfg.Peers.Retire(progress.Node); err != nil {
		// It may have stopped before it could answer.
		if _, again := s.cfg.Admin.Drain(ctx, name); errors.Is(again, block.ErrNotFound) {
			err = nil
		}
	}
	return progress, nil, err
}

// Forget gives up on a node that is away.
func (s *Service) Forget(ctx context.Context, name string) error {
	return s.cfg.Admin.Forget(ctx, name)
}

// Backup returns a copy of the catalog, from which a cluster can be recovered.
func (s *Service) Backup(ctx context.Context) ([]byte, error) { return s.cfg.Admin.Backup(ctx) }

package peer

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/proto"
)

const (
	maxVersionsPerCall = 1 << 16
	// slowestWarmRate, in bytes a second, bounds the wait for a node that is alive but stuck.
	slowestWarmRate = 1 << 20
)

var (
	warmCall    = wire.Method[proto.View, struct{}]{Name: "node.warm"}
	uncacheCall = wire.Method[[]block.VersionID, struct{}]{Name: "node.uncache"}
	copiesCall  = wire.Method[[]block.VersionID, []block.Copy]{Name: "node.copies"}
)

// WarmAll leaves a copy of a version on every live node.
func (c *Client) WarmAll(ctx context.Context, view proto.View) error {
	_, err := broadcast(ctx, c, warmCall, c.cfg.Timeout+time.Duration(view.Version.Size/slowestWarmRate)*time.Second, view)
	return err
}

func (s *Server) warm(view proto.View) error {
	if view.Entry == nil {
		return block.ErrInvalid.Errorf("no block was named")
	} else if err := view.Version.Check(); err != nil {
		return err
	}
	services, err := s.awaitServices()
	if err != nil {
		return err
	}
	defer services.Master.Report()
	return services.Reader.Warm(s.cfg.Tasks.Context(), view)
}

// UncacheAll has every live node drop its cached copies of some versions.
func (c *Client) UncacheAll(ctx context.Context, ids []block.VersionID) (err error) {
	for some := range slices.Chunk(ids, maxVersionsPerCall) {
		_, failure := broadcast(ctx, c, uncacheCall, c.cfg.Timeout, some)
		err = errors.Join(err, failure)
	}
	return err
}

func (s *Server) uncache(ids []block.VersionID) error {
	services, err := s.awaitServices()
	if err != nil {
		return err
	}
	s.store.DropCached(ids...)
	services.Master.Report()
	return nil
}

// FindCopies asks every live node which of some versions it has.
func (c *Client) FindCopies(ctx context.Context, ids []block.VersionID) (map[block.VersionID][]proto.Location, error) {
	found := map[block.VersionID][]proto.Location{}
	for some := range slices.Chunk(ids, maxVersionsPerCall) {
		answers, err := broadcast(ctx, c, copiesCall, stepTimeout, some)
		if err != nil {
			return nil, err
		}
		for node, copies := range answers {
			for _, held := range copies {
				found[held.Version] = append(found[held.Version], proto.Location{Node: node, Tiers: held.Tiers, Role: held.Role})
			}
		}
	}
	return found, nil
}

func (s *Server) listCopies(ids []block.VersionID) (copies []block.Copy, _ error) {
	for _, id := range ids {
		if held := s.store.State(id); held.Tiers != 0 {
			copies = append(copies, held)
		}
	}
	return copies, nil
}

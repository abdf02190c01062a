package command

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// Located is a block and its copies on live nodes: replicas, then cached copies, each by
// the name of their node.
type Located struct {
	*catalog.Entry
	Copies []proto.Location
}

// Locate returns where a block is. With askNodes, it asks every node rather than the master.
func (s *Service) Locate(ctx context.Context, key catalog.Key, askNodes bool) (Located, error) {
	s.cfg.Locations.Report()
	view, err := s.cfg.Names.Lookup(ctx, key)
	if errors.Is(err, block.ErrNotFound) {
		return s.locateSlice(ctx, key, askNodes)
	} else if err != nil {
		return Located{}, err
	}
	found, err := s.locateEntries(ctx, []*catalog.Entry{view.Entry}, askNodes)
	if len(found) == 0 {
		return Located{}, cmp.Or(err, error(block.ErrNotFound))
	}
	return found[0], nil
}

// locateSlice gives a slice of a map output the copies of its data file.
func (s *Service) locateSlice(ctx context.Context, at catalog.Key, askNodes bool) (Located, error) {
	slice, err := s.cfg.Outputs.FindSlice(ctx, at)
	if err != nil {
		return Located{}, err
	}
	data, err := s.Locate(ctx, slice.Data.Key(), askNodes)
	return Located{slice.Entry, data.Copies}, err
}

// LocateMatching is Locate for some of a directory's blocks, in order of name.
func (s *Service) LocateMatching(ctx context.Context, dir block.Ino, matches func(name string) bool, askNodes bool) ([]Located, error) {
	s.cfg.Locations.Report()
	entries, err := s.cfg.Names.List(ctx, dir)
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(e *catalog.Entry) bool { return !e.IsFile() || !matches(e.Name) })
	return s.locateEntries(ctx, entries, askNodes)
}

// locateEntries follows the blocks that are replaced meanwhile, and leaves out those that are removed.
func (s *Service) locateEntries(ctx context.Context, entries []*catalog.Entry, askNodes bool) (found []Located, _ error) {
	for len(entries) > 0 {
		locations, err := s.locateVersions(ctx, entries, askNodes)
		if err != nil {
			return nil, err
		}
		var changed []*catalog.Entry
		for _, e := range entries {
			if copies, current := locations[e.Version.ID]; e.Pending == nil && (current || e.Version.ID == 0) {
				slices.SortFunc(copies, byRoleAndNode)
				found = append(found, Located{e, copies})
			} else if view, err := s.cfg.Names.Lookup(ctx, e.Key()); err == nil {
				changed = append(changed, view.Entry)
			} else if !errors.Is(err, block.ErrNotFound) {
				return nil, err
			}
		}
		entries = changed
	}
	slices.SortFunc(found, func(a, b Located) int { return cmp.Compare(a.Name, b.Name) })
	return found, nil
}

// locateVersions has a key for each version that is current, even one with no copy.
func (s *Service) locateVersions(ctx context.Context, entries []*catalog.Entry, askNodes bool) (map[block.VersionID][]proto.Location, error) {
	ids := make([]block.VersionID, len(entries))
	for i, e := range entries {
		ids[i] = e.Version.ID
	}
	listed, err := s.cfg.Locations.LocateAll(ctx, ids)
	if err != nil || !askNodes {
		return listed, err
	}
	held, err := s.cfg.Peers.FindCopies(ctx, ids)
	if err != nil {
		return nil, err
	}
	for id := range listed {
		if _, ok := held[id]; !ok {
			held[id] = nil
		}
	}
	return held, nil
}

func byRoleAndNode(a, b proto.Location) int {
	return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(a.Node.Name, b.Node.Name))
}

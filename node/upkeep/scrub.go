package upkeep

import (
	"context"
	"errors"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/store"
)

// Versions gives the checksums and paths of versions, which the store does not know.
type Versions interface {
	Versions(ctx context.Context, ids []block.VersionID) ([]proto.PublishedVersion, error)
}

// Scrubber reads this node's copies again, and compares them with their checksums. The
// store unlists one that fails, and the master then has it replaced.
type Scrubber struct {
	life    context.Context
	store   *store.Store
	catalog Versions
}

// NewScrubber returns a Scrubber whose scrubs end with life.
func NewScrubber(life context.Context, s *store.Store, catalog Versions) *Scrubber {
	return &Scrubber{life: life, store: s, catalog: catalog}
}

// Scrub checks the copies of the versions after one, and calls checked for each, in order
// of id. It calls pace before each chunk, and stops at an error from that.
func (s *Scrubber) Scrub(after block.VersionID, pace func(bytes int) error, checked func(id block.VersionID, path string, damaged bool)) error {
	ids := slices.DeleteFunc(s.store.Versions(), func(id block.VersionID) bool { return id <= after })
	small := s.store.NewSmallScrubber()
	defer small.Close()
	for len(ids) > 0 {
		page, err := s.catalog.Versions(s.life, ids)
		if err != nil {
			return err
		}
		for len(page) > 0 {
			results := s.scrubTogether(small, nextGroup(page), pace)
			for i, err := range results {
				damaged := errors.Is(err, block.ErrCorrupt)
				if block.IgnoreNotFound(err) != nil && !damaged {
					return err
				}
				checked(ids[i], page[i].Path, damaged)
			}
			ids, page = ids[len(results):], page[len(results):]
		}
	}
	return nil
}

// nextGroup returns the first of some versions or, since each read waits for the device,
// the first several if they are small.
func nextGroup(page []proto.PublishedVersion) []proto.PublishedVersion {
	page = page[:min(len(page), store.MaxScrubbedTogether)]
	if large := slices.IndexFunc(page, func(p proto.PublishedVersion) bool { return p.Version.Size > block.ChunkSize }); large >= 0 {
		return page[:max(large, 1)]
	}
	return page
}

// scrubTogether returns the result for each version, or only the error of pace. A version that
// the catalog no longer has is the zero value, which the store does not find.
func (s *Scrubber) scrubTogether(small *store.SmallScrubber, group []proto.PublishedVersion, pace func(bytes int) error) []error {
	if first := group[0].Version; first.Size > block.ChunkSize {
		return []error{s.store.Scrub(first, pace)}
	}
	versions := make([]block.Version, len(group))
	for i, p := range group {
		if err := pace(int(p.Version.Size)); err != nil {
			return []error{err}
		}
		versions[i] = p.Version
	}
	return small.Scrub(versions)
}

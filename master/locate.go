package master

import (
	"github.com/blockfs/blockfs/internal/block"
)

// Location is a copy on a live node.
type Location struct {
	Node  block.Node
	Tiers block.Tiers
	Role  block.Role
}

// locate lists the copies of some versions. It leaves out a version that is gone
// for good, and gives an empty list for one whose holders are away.
func (m *Master) locate(s *session, ids []block.VersionID) (map[block.VersionID][]Location, error) {
	found := make(map[block.VersionID][]Location, len(ids))
	for _, id := range ids {
		if err := m.awaitVerdict(s, id); err != nil {
			return nil, err
		}
		if e := m.catalog.FileOf(id); e != nil && m.holders.count(id) == 0 {
			if err := m.awaitStage(s, m.takenOver); err != nil {
				return nil, err
			}
			m.tidy(e.Ino)
		}
		if !m.catalog.Has(id) {
			continue
		}
		found[id] = nil
		for holder := range m.holders.of(id) {
			h := holder.holdings[id]
			found[id] = append(found[id], Location{holder.node, h.tiers, h.role})
		}
	}
	return found, nil
}

// Published is a current version, and where it is.
type Published struct {
	Version block.Version
	Path    string
}

// versions describes as many of some versions as fit in a reply, in order. One
// that is not published gets the zero Published.
func (m *Master) versions(_ *session, ids []block.VersionID) (page []Published, _ error) {
	for weight := 0; len(page) < len(ids) && weight < maxPageWeight; {
		var found Published
		if e := m.published(ids[len(page)]); e != nil {
			found = Published{e.Version, m.catalog.Path(e)}
			weight += e.Weight() + len(found.Path)
		}
		page = append(page, found)
	}
	return page, nil
}

package master

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// locate lists the copies of some versions. It leaves out a version that is gone
// for good, and gives an empty list for one whose holders are away.
func (m *Master) locate(s *session, ids []block.VersionID) (map[block.VersionID][]proto.Location, error) {
	found := make(map[block.VersionID][]proto.Location, len(ids))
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
			found[id] = append(found[id], proto.Location{Node: holder.node, Tiers: h.tiers, Role: h.role})
		}
	}
	return found, nil
}

// versions describes as many of some versions as fit in a reply, in order. One
// that is not published gets the zero Published.
func (m *Master) versions(_ *session, ids []block.VersionID) (page []proto.PublishedVersion, _ error) {
	for weight := 0; len(page) < len(ids) && weight < proto.MaxPageWeight; {
		var found proto.PublishedVersion
		if e := m.published(ids[len(page)]); e != nil {
			found = proto.PublishedVersion{Version: e.Version, Path: m.catalog.Path(e)}
			weight += e.Weight() + len(found.Path)
		}
		page = append(page, found)
	}
	return page, nil
}

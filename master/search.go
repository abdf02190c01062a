package master

import (
	"slices"
	"strings"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

const (
	maxPathShown   = 4096
	maxCopiesShown = 8
)

func (m *Master) search(s *session, text string) (found proto.SearchResult, err error) {
	if err := m.awaitStage(s, m.open); err != nil {
		return found, err
	}
	err = m.inTurn(m.searching, func() { found = m.find(text) })
	return found, err
}

func (m *Master) find(text string) (found proto.SearchResult) {
	readings := readingsOf(text)
	var dir block.Ino
	var prefix string
	for e := range m.catalog.Snapshot().Entries() {
		if e.Version.ID == 0 {
			continue
		}
		if e.Parent != dir {
			dir, prefix = e.Parent, strings.ToLower(m.catalog.DirPath(e.Parent))
		}
		path := prefix + strings.ToLower(e.Name)
		best := slices.IndexFunc(readings, func(r searchReading) bool { return r.matches(path) })
		if best < 0 {
			continue
		}
		if best < len(readings)-1 { // what a looser reading has found no longer counts
			readings, found = readings[:best+1], proto.SearchResult{}
		}
		if best > 0 {
			found.TakenAs = readings[best].text
		}
		if found.More = len(found.Blocks) == maxShown; !found.More {
			found.Blocks = append(found.Blocks, m.sight(e))
		} else if best == 0 {
			break
		}
	}
	return found
}

func (m *Master) sight(e *catalog.Entry) proto.BlockSummary {
	v := e.Version
	sighting := proto.BlockSummary{Path: block.Clip(m.catalog.DirPath(e.Parent)+e.Name, maxPathShown), Size: v.Length(), Level: v.Level}
	m.mu.Lock()
	defer m.mu.Unlock()
	for holder := range m.holders.of(v.ID) {
		sighting.Holders++
		if sighting.Holders <= maxCopiesShown {
			h := holder.holdings[v.ID]
			sighting.Copies = append(sighting.Copies, proto.CopySummary{Node: holder.node.Name, Tiers: h.tiers, Role: h.role})
		}
	}
	if m.draftIsAway(e) {
		sighting.KeptBy = []string{m.catalog.Nodes()[e.SyncedDraft]}
	} else if sighting.Holders == 0 {
		sighting.KeptBy, sighting.MaybeKeptBy = m.awayHolders(v)
	}
	return sighting
}

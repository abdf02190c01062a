package master

import (
	"iter"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

func (m *Master) audit(s *session, _ proto.None) (audit proto.Audit, err error) {
	if err := m.awaitStage(s, m.takenOver); err != nil {
		return audit, err
	}
	m.unlocked(func() {
		snapshot := m.catalog.Snapshot()
		audit = m.count(snapshot)
		if err := snapshot.Check(); err != nil {
			audit.CatalogFault = err.Error()
		}
	})
	return audit, nil
}

func (m *Master) count(snapshot *catalog.Snapshot) proto.Audit {
	audit := proto.Audit{LostPaths: []string{}, ShortPaths: []string{}}
	list := func(paths *[]string, e *catalog.Entry) {
		if len(*paths) < proto.MaxListedPaths {
			*paths = append(*paths, m.catalog.Path(e))
		}
	}
	for e, s := range m.standings(snapshot) {
		addToCensus(&audit.Census, e.Version, s)
		if s.lost {
			list(&audit.LostPaths, e)
		} else if s.short {
			audit.Short++
			list(&audit.ShortPaths, e)
		}
	}
	return audit
}

func addToCensus(c *proto.Census, v block.Version, s standing) {
	c.Blocks++
	c.Bytes += v.Length()
	c.Replicated += oneIf(v.Level.Copies() > 1)
	c.UnderReplicated += oneIf(s.underReplicated)
	c.Lost += oneIf(s.lost)
}

// standing is how well a block is kept.
type standing struct {
	inMemory, onDisk             int // copies
	lost, underReplicated, short bool
}

// standings yields the blocks, and takes m.mu for each in turn.
func (m *Master) standings(snapshot *catalog.Snapshot) iter.Seq2[*catalog.Entry, standing] {
	return func(yield func(*catalog.Entry, standing) bool) {
		for e := range snapshot.Entries() {
			if (e.Version.ID != 0 || e.SyncedDraft != "") && !yield(e, m.standingOf(e)) {
				return
			}
		}
	}
}

func (m *Master) standingOf(e *catalog.Entry) (s standing) {
	v := e.Version
	m.mu.Lock()
	var copies, replicas int
	for holder := range m.holders.of(v.ID) {
		h := holder.holdings[v.ID]
		copies, replicas = copies+1, replicas+oneIf(h.role == block.Replica)
		s.inMemory += oneIf(h.tiers&block.Memory != 0)
		s.onDisk += oneIf(h.tiers&block.Disk != 0)
	}
	wanted := m.wanted(e)
	draftIsAway := m.draftIsAway(e)
	m.mu.Unlock()
	if draftIsAway {
		s.lost = true
	} else if replicas < v.Level.Copies() && m.catalog.Has(v.ID) { // it may have been removed since the snapshot
		s.lost, s.underReplicated, s.short = copies == 0, copies > 0, copies > 0 && replicas < wanted
	}
	return s
}

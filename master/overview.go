package master

import (
	"cmp"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

const (
	// maxShown bounds each list of an Overview, and a search's results.
	maxShown = 100
	// An overview serves all callers for a second or, if that is longer, for so
	// many times as long as it took to make.
	overviewTerm  = time.Second
	overviewShare = 20
)

// overviews keeps the last Overview.
type overviews struct {
	last        proto.Overview
	made, stale time.Time
}

func (m *Master) overview(s *session, _ proto.None) (proto.Overview, error) {
	if err := m.awaitStage(s, m.takenOver); err != nil {
		return proto.Overview{}, err
	}
	for time.Now().After(m.overviews.stale) {
		err := m.inTurn(m.overviewing, m.renewOverview)
		if err != nil {
			return proto.Overview{}, err
		}
	}
	overview := m.overviews.last
	overview.Age = time.Since(m.overviews.made)
	return overview, nil
}

// inTurn runs a survey without m.mu, unless the one before takes long to end.
func (m *Master) inTurn(turn chan struct{}, survey func()) (err error) {
	m.unlocked(func() {
		select {
		case turn <- struct{}{}:
			survey()
			<-turn
		case <-time.After(proto.PollWait):
			err = block.ErrBusy.Errorf("the master is busy with other surveys")
		}
	})
	return err
}

func (m *Master) renewOverview() {
	start := time.Now()
	if start.Before(m.overviews.stale) { // another caller has just had its turn
		return
	}
	overview := m.sumUp(m.catalog.Snapshot())
	m.mu.Lock()
	defer m.mu.Unlock()
	m.overviews = overviews{overview, start, time.Now().Add(max(overviewTerm, overviewShare*time.Since(start)))}
}

// sumUp relies on a snapshot giving each directory's entries together.
func (m *Master) sumUp(snapshot *catalog.Snapshot) (o proto.Overview) {
	var dir proto.Collection
	groups := map[block.Group]*proto.Collection{}
	endDirectory := func() {
		offerCollection(&o.Directories, dir)
		for _, collection := range groups {
			offerCollection(&o.Groups, *collection)
		}
		groups = map[block.Group]*proto.Collection{} // an emptied map would take as long to go through as when it was full
	}
	for e, s := range m.standings(snapshot) {
		if e.Parent != dir.Dir {
			endDirectory()
			dir = proto.Collection{Dir: e.Parent}
		}
		addToCensus(&o.Census, e.Version, s)
		addToCollection(&dir, e.Version, s)
		if group, ok := block.GroupOf(e.Name); ok {
			if groups[group] == nil {
				groups[group] = &proto.Collection{Group: group, Dir: e.Parent}
			}
			addToCollection(groups[group], e.Version, s)
		}
		if s.lost && len(o.LostBlocks) < maxShown {
			o.LostBlocks = append(o.LostBlocks, m.sight(e))
		} else if s.underReplicated && len(o.ShortBlocks) < maxShown {
			o.ShortBlocks = append(o.ShortBlocks, m.sight(e))
		}
	}
	endDirectory()
	finishLargest(&o.Groups, m.catalog)
	finishLargest(&o.Directories, m.catalog)
	return o
}

func addToCollection(c *proto.Collection, v block.Version, s standing) {
	if c.Blocks == 0 {
		c.Level = v.Level
	} else if c.Level != v.Level {
		c.Level = 0
	}
	addToCensus(&c.Census, v, s)
	c.Cached += oneIf(s.inMemory > 0)
	c.Stored.Memory += int64(s.inMemory) * v.Size
	c.Stored.Disk += int64(s.onDisk) * v.Size
}

func offerCollection(l *proto.Largest, c proto.Collection) {
	if c.Blocks == 0 {
		return
	}
	l.Total++
	l.Top = append(l.Top, c)
	if len(l.Top) == 4*maxShown {
		trimLargest(l)
	}
}

func trimLargest(l *proto.Largest) {
	slices.SortFunc(l.Top, func(a, b proto.Collection) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Dir, b.Dir), cmp.Compare(a.Group.Family, b.Group.Family), cmp.Compare(a.Group.Number, b.Group.Number))
	})
	l.Top = l.Top[:min(len(l.Top), maxShown)]
}

func finishLargest(l *proto.Largest, names *catalog.Catalog) {
	trimLargest(l)
	for i := range l.Top {
		l.Top[i].Path = block.Clip(names.DirPath(l.Top[i].Dir), maxPathShown)
	}
}

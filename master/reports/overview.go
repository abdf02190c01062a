package reports

import (
	"cmp"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// An overview serves all callers for minOverviewLife or, if that is longer, for
// overviewLifeFactor times as long as it takes to make. That is judged by the quicker of the
// last two, or one stall of the leader would hide every change for twenty times as long.
const minOverviewLife, overviewLifeFactor = time.Second, 20

type cachedOverview struct {
	proto.Overview
	began, expires time.Time
	took           time.Duration
}

// Overview sums up the catalog. It fails with block.ErrBusy if it has to wait long for
// another caller that is making one.
func (r *Reporter) Overview() (proto.Overview, error) {
	if time.Now().After(r.lastOverview.Load().expires) {
		if err := r.overviews.run(r.renewOverview); err != nil {
			return proto.Overview{}, err
		}
	}
	last := r.lastOverview.Load()
	overview := last.Overview
	overview.Age = time.Since(last.began)
	return overview, nil
}

// LastCensus returns the census of the latest overview, or the zero value if there has been none.
func (r *Reporter) LastCensus() proto.Census { return r.lastOverview.Load().Census }

func (r *Reporter) renewOverview() {
	began, last := time.Now(), r.lastOverview.Load()
	if began.Before(last.expires) { // another caller has just made one
		return
	}
	overview := r.sumUp()
	took := time.Since(began)
	life := max(minOverviewLife, overviewLifeFactor*min(took, last.took))
	r.lastOverview.Store(&cachedOverview{overview, began, time.Now().Add(life), took})
}

// sumUp makes an overview. It relies on a snapshot giving each directory's entries together.
func (r *Reporter) sumUp() (o proto.Overview) {
	var dir proto.Collection
	groups := map[block.Group]*proto.Collection{}
	endDirectory := func() {
		addToLargest(&o.Directories, dir)
		for _, group := range groups {
			addToLargest(&o.Groups, *group)
		}
		groups = map[block.Group]*proto.Collection{} // a loop over an emptied map would cost as much as when it was full
	}
	for e, state := range r.blocks(r.catalog.Snapshot()) {
		if e.Parent != dir.Dir {
			endDirectory()
			dir = proto.Collection{Dir: e.Parent}
		}
		addToCensus(&o.Census, e.Version, state.health)
		addToCollection(&dir, e.Version, state)
		if group, ok := block.GroupOf(e.Name); ok {
			if groups[group] == nil {
				groups[group] = &proto.Collection{Group: group, Dir: e.Parent}
			}
			addToCollection(groups[group], e.Version, state)
		}
		if state.health == lost && len(o.LostBlocks) < maxShown {
			o.LostBlocks = append(o.LostBlocks, r.summarize(e))
		} else if state.health.underReplicated() && len(o.ShortBlocks) < maxShown {
			o.ShortBlocks = append(o.ShortBlocks, r.summarize(e))
		}
	}
	endDirectory()
	for _, largest := range []*proto.Largest{&o.Groups, &o.Directories} {
		keepLargest(largest)
		for i := range largest.Top {
			largest.Top[i].Path = block.Clip(r.catalog.DirPath(largest.Top[i].Dir), maxPathShown)
		}
	}
	return o
}

func addToCollection(c *proto.Collection, v block.Version, state blockState) {
	if c.Blocks == 0 {
		c.Level = v.Level
	} else if c.Level != v.Level {
		c.Level = 0
	}
	addToCensus(&c.Census, v, state.health)
	if state.inMemory > 0 {
		c.Cached++
	}
	c.Stored.Memory += int64(state.inMemory) * v.Size
	c.Stored.Disk += int64(state.onDisk) * v.Size
}

// addToLargest counts a collection. It sorts the list only now and then, to bound its length.
func addToLargest(l *proto.Largest, c proto.Collection) {
	if c.Blocks == 0 {
		return
	}
	l.Total++
	l.Top = append(l.Top, c)
	if len(l.Top) == 4*maxShown {
		keepLargest(l)
	}
}

func keepLargest(l *proto.Largest) {
	slices.SortFunc(l.Top, func(a, b proto.Collection) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Dir, b.Dir), cmp.Compare(a.Group.Family, b.Group.Family), cmp.Compare(a.Group.Number, b.Group.Number))
	})
	l.Top = first(l.Top, maxShown)
}

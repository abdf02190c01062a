package master

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// pinOrders stands in for a file in await and wake, for those who wait for pins.
const pinOrders = ^block.Ino(0)

// reviewPins orders a version's holders to pin or unpin it, where their reports
// differ from the catalog.
func (m *Master) reviewPins(id block.VersionID) {
	want := false
	if m.catalog.HasPins() {
		e := m.catalog.FileOf(id)
		if e == nil {
			return
		}
		want = m.catalog.Pinned(e.Ino)
	}
	for s := range m.holders.of(id) {
		if s.holdings[id].pinned == want {
			m.cancelPin(s, id)
		} else if e := m.catalog.FileOf(id); e != nil {
			s.pins[id] = block.Pin{Version: id, Level: e.Level, Pinned: want}
		}
	}
}

func (m *Master) cancelPin(s *session, id block.VersionID) {
	if _, ordered := s.pins[id]; ordered {
		delete(s.pins, id)
		m.wake(pinOrders)
	}
}

// reviewPinsAfter reviews the versions that an operation may have pinned or
// unpinned, or moved into or out of a pinned directory.
func (m *Master) reviewPinsAfter(op *catalog.Op) {
	var tops []*catalog.Entry
	switch {
	case op.SetPin != nil:
		tops = append(tops, m.catalog.Get(catalog.Self(op.SetPin.Ino)))
	case op.Rename != nil && op.Rename.From.Dir != op.Rename.To.Dir && (m.catalog.HasPins() || m.pinReviews.working):
		tops = append(tops, m.catalog.Get(op.Rename.To), m.catalog.Get(op.Rename.From))
	case op.Settle != nil && m.catalog.HasPins():
		tops = append(tops, m.catalog.Get(catalog.Self(op.Settle.Ino)))
	}
	for _, e := range tops {
		switch {
		case e == nil:
		case e.IsDir():
			m.reviewPinsUnder(e.Ino)
		default:
			m.reviewPins(e.Version.ID)
		}
	}
}

// pinReviews is the directories whose trees are yet to be reviewed. A tree can be of
// any size, so a worker does that, and takes Master.mu for one version at a time.
type pinReviews struct {
	dirs    map[block.Ino]struct{}
	working bool
}

func (m *Master) reviewPinsUnder(dir block.Ino) {
	if !m.pinReviews.working && m.life.Err() == nil {
		m.pinReviews = pinReviews{dirs: map[block.Ino]struct{}{}, working: true}
		m.workers.Go(m.doPinReviews)
	}
	if m.pinReviews.working {
		m.pinReviews.dirs[dir] = struct{}{}
	}
}

func (m *Master) doPinReviews() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for len(m.pinReviews.dirs) > 0 {
		dirs := m.pinReviews.dirs
		m.pinReviews.dirs = map[block.Ino]struct{}{}
		m.unlocked(func() {
			for dir := range dirs {
				m.reviewPinsInTree(dir)
			}
		})
	}
	m.pinReviews.working = false
	m.wake(pinOrders)
}

func (m *Master) reviewPinsInTree(dir block.Ino) {
	for e := range m.catalog.Under(dir) {
		if m.life.Err() != nil {
			return
		}
		m.mu.Lock()
		m.reviewPins(e.Version.ID)
		m.mu.Unlock()
	}
}

// awaitPins returns once every node has carried out its pin orders.
func (m *Master) awaitPins(s *session, _ proto.None) (proto.None, error) {
	return proto.None{}, m.await(s, func() block.Ino {
		if m.pinReviews.working {
			return pinOrders
		}
		for _, other := range m.sessions {
			if len(other.pins) > 0 {
				return pinOrders
			}
		}
		return 0
	})
}

package master

import (
	"runtime"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

const (
	// confirmWithin is how long a holder has to report a replica that its writer announced.
	confirmWithin = proto.DeadAfter
	// maxRemovedAtOnce bounds how long m.mu is held to remove a dead node's holdings.
	maxRemovedAtOnce = 1 << 14
)

// holding is a copy on a live node.
type holding struct {
	// report is the number of the node's latest full report when it last mentioned
	// the copy, or 0 if it never has. A session's digest covers only the holdings
	// that have its current number.
	report uint32
	tiers  block.Tiers
	role   block.Role
	pinned bool
}

func (s *session) holds(id block.VersionID) bool {
	_, held := s.holdings[id]
	return held
}

// record takes in one copy of a node's report.
func (m *Master) record(s *session, c block.Copy) {
	if c.Tiers == 0 {
		m.removeHolding(s, c.Version)
	} else {
		_, stray := s.strays[c.Version]
		if !m.retract(s, c.Version) {
			m.holders.add(c.Version, s)
			stray = m.isStray(c)
		}
		if stray {
			s.strays[c.Version] = struct{}{}
		}
		s.holdings[c.Version] = holding{s.report, c.Tiers, c.Role, c.Pinned}
		s.digest.Toggle(c)
		m.queueIfGarbage(c.Version)
		m.reviewPins(c.Version)
	}
	m.review(c.Version, 0)
}

// expect records a replica on its writer's word, until its holder reports it or
// confirmWithin has passed.
func (m *Master) expect(s *session, c block.Copy) {
	if s != nil && c.Tiers != 0 && !s.holds(c.Version) {
		m.holders.add(c.Version, s)
		s.holdings[c.Version] = holding{0, c.Tiers, c.Role, c.Pinned}
		s.unconfirmed[c.Version] = time.Now().Add(confirmWithin)
	}
}

// retract takes a holding out of its session's digest and orders, ahead of its
// replacement or removal. It reports whether there is such a holding.
func (m *Master) retract(s *session, id block.VersionID) bool {
	h, held := s.holdings[id]
	if !held {
		return false
	}
	if h.report == s.report {
		s.digest.Toggle(block.Copy{Version: id, Tiers: h.tiers, Role: h.role, Pinned: h.pinned})
	}
	delete(s.unconfirmed, id)
	delete(s.drops, id)
	delete(s.strays, id)
	m.cancelPin(s, id)
	return true
}

func (m *Master) removeHolding(s *session, id block.VersionID) {
	if !m.retract(s, id) {
		return
	}
	delete(s.holdings, id)
	m.holders.remove(id, s)
	if m.holders.count(id) > 0 {
		return
	}
	if e := m.catalog.FileOf(id); e != nil && !e.Version.Level.Disk() {
		m.untidy[e.Ino] = struct{}{}
	}
}

// doubtHoldings begins a full report. The node's copies stay listed meanwhile.
func (s *session) doubtHoldings() {
	s.report++
	s.digest, s.reporting = 0, true
}

// dropUnconfirmed comes at the end of a report. It removes the expected holdings
// that are overdue and, after a full report, those that it left out.
func (m *Master) dropUnconfirmed(s *session) {
	drop := func(id block.VersionID) {
		m.removeHolding(s, id)
		m.review(id, 0)
	}
	now := time.Now()
	for id, deadline := range s.unconfirmed {
		if now.After(deadline) {
			drop(id)
		}
	}
	if s.reporting {
		for id, h := range s.holdings {
			if h.report != 0 && h.report != s.report {
				drop(id)
			}
		}
	}
}

// removeSomeHoldings removes a batch of an ended session's holdings, and reports
// whether any are left.
func (m *Master) removeSomeHoldings(s *session) (more bool) {
	count := 0
	for id, h := range s.holdings {
		count++
		if count > maxRemovedAtOnce {
			return true
		}
		m.awayCopies.note(s.node.ID, id, h.tiers)
		m.removeHolding(s, id)
		m.review(id, repairGrace)
	}
	return false
}

// clearDeparted removes the holdings that endSession left, and lets other callers
// in between batches.
func (m *Master) clearDeparted() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for len(m.departed) > 0 && m.life.Err() == nil {
		if !m.removeSomeHoldings(m.departed[0]) {
			m.departed = slices.Delete(m.departed, 0, 1)
		}
		m.unlocked(runtime.Gosched)
	}
}

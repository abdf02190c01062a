package master

import (
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// repairs is the work of giving each version as many replicas as its level asks.
type repairs struct {
	needs map[block.VersionID]*need
	// survey, if set, asks for a review of every version. It is the delay for
	// the needs that are found.
	survey    *time.Duration
	surveying bool
	// graceEnded is when every node had last reported. Needs found before then wait for none.
	graceEnded time.Time
}

// need is a version with too few replicas, or too many. It is worked on in rounds,
// in each of which a node is tried at most once.
type need struct {
	found   time.Time
	due     time.Time
	retry   time.Duration  // the pause after the last round that failed
	queued  bool           // some node has a chore for it
	failed  []block.NodeID // nodes not to ask again in this round
	sound   []block.NodeID // nodes that have checked and synced their replica in this round
	failure error          // the latest, for a drain to report
	stuck   bool           // a whole round has failed
}

func (n *need) hurry() { n.due, n.retry, n.failed, n.stuck = time.Time{}, 0, nil, false }

// postpone ends a round in which nothing worked.
func (n *need) postpone() {
	n.retry = min(max(2*n.retry, firstRepairRetry), lastRepairRetry)
	n.due, n.failed, n.sound, n.stuck = time.Now().Add(n.retry), nil, nil, true
}

// review brings a version's need up to date. A new one falls due after a delay.
func (m *Master) review(id block.VersionID, delay time.Duration) {
	if m.draining > 0 {
		for s := range m.holders.of(id) {
			m.noteDependence(s, id)
		}
	}
	switch n := m.needs[id]; {
	case !m.hasTakenOver() || n != nil && n.queued:
	case m.unbalanced(id) == nil:
		delete(m.needs, id)
	case n == nil:
		m.needs[id] = &need{found: time.Now(), due: time.Now().Add(delay)}
	}
}

// unbalanced returns a version's file if a repair or a trim would do it good, or nil.
func (m *Master) unbalanced(id block.VersionID) *catalog.Entry {
	if m.holders.count(id) == 0 {
		return nil
	}
	if e := m.published(id); e != nil && len(m.keepers(id)) != m.wanted(e) {
		return e
	}
	return nil
}

// wanted is how many replicas a version should have: what its level asks, but at
// most one on each node.
func (m *Master) wanted(e *catalog.Entry) int {
	return min(e.Version.Level.Copies(), len(m.sessions)-m.draining)
}

// keepers lists the nodes with a replica of a version, leaving out those that are
// being drained.
func (m *Master) keepers(id block.VersionID) (keepers []block.NodeID) {
	for s := range m.holders.of(id) {
		if s.drain == nil && s.holdings[id].role == block.Replica {
			keepers = append(keepers, s.node.ID)
		}
	}
	return keepers
}

// published returns the file whose current version this is, or nil.
func (m *Master) published(id block.VersionID) *catalog.Entry {
	if e := m.catalog.FileOf(id); e != nil && e.Version.ID == id {
		return e
	}
	return nil
}

// surveyAfter asks for a review of every version, with at least this delay for the
// needs that it finds.
func (m *Master) surveyAfter(delay time.Duration) {
	if m.survey == nil || *m.survey < delay {
		m.survey = &delay
	}
}

// surveyNow is surveyAfter(0), but overrides a longer delay.
func (m *Master) surveyNow() { m.survey = new(time.Duration) }

func (m *Master) surveyAll() {
	delay := *m.survey
	m.survey, m.surveying = nil, true
	m.unlocked(func() {
		for e := range m.catalog.Snapshot().Entries() {
			m.mu.Lock()
			m.review(e.Version.ID, delay)
			m.mu.Unlock()
		}
	})
	m.surveying = false
}

// hurry makes every need due now, without waiting for nodes that may only be
// restarting.
func (m *Master) hurry(s *session, _ proto.None) (proto.None, error) {
	if err := m.awaitStage(s, m.takenOver); err != nil {
		return proto.None{}, err
	}
	scan := m.newScan()
	for _, n := range m.needs {
		if !scan.step() {
			return proto.None{}, errNotLeader
		}
		n.hurry()
	}
	m.surveyNow()
	return proto.None{}, nil
}

// endGrace makes the needs due now if every node has reported, since no restart
// can bring back what is still missing. It needs m.mu.
func (m *Master) endGrace() {
	for id := range m.catalog.Nodes() {
		if s := m.sessions[id]; s == nil || s.reporting {
			return
		}
	}
	m.graceEnded = time.Now()
	m.surveyNow()
}

// isDue reports whether it is time to work on a need.
func (r *repairs) isDue(n *need, now time.Time) bool {
	return !n.due.After(now) || !n.stuck && !n.found.After(r.graceEnded)
}

// repairing counts the needs that may yet be met. It needs m.mu, and gives it up meanwhile.
func (m *Master) repairing() int {
	count, scan := 0, m.newScan()
	for _, n := range m.needs {
		scan.step()
		count += oneIf(!n.stuck)
	}
	return count
}

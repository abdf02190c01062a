package master

import (
	"maps"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/worker"
	"github.com/blockfs/blockfs/master/proto"
)

// takeover is how far a new Master has got in learning what its nodes have.
type takeover struct {
	awaited map[block.NodeID]string // known nodes that are yet to report
	// open is closed once names can change: no lease of the last term is in use, and
	// every live node has reported, except perhaps the one that led before.
	open chan struct{}
	// takenOver is closed once every node has reported, or counts as dead. Until
	// then no lock is granted, and nothing is tidied, collected or repaired.
	takenOver chan struct{}
}

func newTakeover(nodes map[block.NodeID]string) takeover {
	return takeover{awaited: nodes, open: make(chan struct{}), takenOver: make(chan struct{})}
}

func (m *Master) takeOver() {
	const poll = proto.LeaseTerm / 50
	began := time.Now()
	m.summon()
	for !m.advanceTakeover(time.Since(began)) {
		if !worker.Sleep(m.life, poll) {
			return
		}
	}
	// Finish what the nodes that never reported have left behind.
	for e := range m.catalog.Snapshot().Entries() {
		if e.Pending != nil || e.Unborn || inMemoryOnly(e) {
			m.mu.Lock()
			if m.remedy(e.Ino) != nil {
				m.untidy[e.Ino] = struct{}{}
			}
			m.mu.Unlock()
		}
	}
	m.tidyAll()
}

// summon tells the nodes of the new term, so that they stop waiting for calls that
// the last master will never answer.
func (m *Master) summon() {
	for id := range m.catalog.Nodes() {
		addr, found := m.roster.address(id)
		if id == m.self {
			addr, found = m.endpoint.Addr(), true
		}
		if found {
			m.workers.Go(func() { _, _ = proto.AnnounceLeaderCall.CallContext(m.life, m.endpoint, addr, proto.LeaseTerm, m.id) }) // a node that misses this finds out later
		}
	}
}

// advanceTakeover moves on to the stage that the time and the reports allow, and
// reports whether the takeover is complete.
func (m *Master) advanceTakeover(elapsed time.Duration) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	expected := slices.DeleteFunc(slices.Collect(maps.Keys(m.awaited)), m.roster.isDead)
	switch {
	case elapsed < proto.LeaseTerm+proto.ClockDrift:
	case elapsed > proto.DeadAfter && elapsed < proto.ScanTimeout && m.awaitsRestOfReport():
		closeOnce(m.open)
	case len(expected) == 0 || elapsed > proto.DeadAfter:
		m.finishTakeover()
	case len(expected) == 1 && expected[0] == m.term.Predecessor:
		closeOnce(m.open)
	}
	return m.hasTakenOver()
}

// awaitsRestOfReport reports whether a node is part of the way through its first
// report. To end the takeover now would take the rest of its memory-only blocks
// for lost.
func (m *Master) awaitsRestOfReport() bool {
	for id := range m.awaited {
		if s := m.sessions[id]; s != nil && s.epoch != 0 && s.silence <= proto.LeaseTerm {
			return true
		}
	}
	return false
}

// reported notes that a node has told the master all that it has.
func (m *Master) reported(node block.NodeID) {
	m.awayCopies.forget(node)
	delete(m.awaited, node)
	if len(m.awaited) == 0 {
		m.finishTakeover()
	}
}

func (m *Master) finishTakeover() {
	if !m.hasTakenOver() {
		m.surveyAfter(time.Duration(oneIf(len(m.awaited) > 0)) * repairGrace)
		closeOnce(m.open)
		close(m.takenOver)
	}
}

func (m *Master) hasTakenOver() bool { return isClosed(m.takenOver) }

// awaitStage waits for a stage of the takeover: m.open or m.takenOver. After
// pollWait it fails with block.ErrBusy, and the caller asks again.
func (m *Master) awaitStage(caller *session, stage chan struct{}) error {
	if isClosed(stage) {
		return nil
	}
	return m.awaitClose(caller, stage, time.After(proto.PollWait))
}

func closeOnce(stage chan struct{}) {
	if !isClosed(stage) {
		close(stage)
	}
}

func isClosed(stage chan struct{}) bool {
	select {
	case <-stage:
		return true
	default:
		return false
	}
}

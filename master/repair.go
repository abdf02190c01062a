package master

import (
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

const (
	// repairGrace is how long a node that has gone may take to restart, before its
	// replicas are made again.
	repairGrace = 10 * time.Second
	// A version that no node would take is tried again after a pause that doubles.
	firstRepairRetry, lastRepairRetry = time.Second, 30 * time.Second
	// maxPlansPerTick bounds how fast the queues of chores grow.
	maxPlansPerTick = 4096
)

// repair turns the needs that are due into chores.
func (m *Master) repair() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.survey != nil && m.hasTakenOver() {
		m.surveyAll()
	}
	m.needs = shrunk(m.needs)
	now, planned, scan := time.Now(), 0, m.newScan()
	for id := range m.needs {
		if !scan.step() {
			return
		}
		n := m.needs[id]
		if n == nil || n.queued || !m.isDue(n, now) {
			continue
		}
		planned++
		if planned > maxPlansPerTick {
			return
		}
		switch e := m.unbalanced(id); {
		case e == nil:
			delete(m.needs, id)
		case len(m.keepers(id)) < m.wanted(e):
			m.planReplica(e, n)
		default:
			m.planTrim(e, n)
		}
	}
}

// planReplica has the best node that has not failed yet adopt a version.
func (m *Master) planReplica(e *catalog.Entry, n *need) {
	v := e.Version
	have := m.keepers(v.ID)
	for {
		peers := m.peersFor(proto.PlaceRequest{Level: v.Level, Have: have, Failed: n.failed, Base: v.ID}).Nodes
		if len(peers) == 0 {
			n.postpone()
			return
		}
		// When memory is full many versions are short of replicas, so a node is not
		// called for one that it plainly has no room for.
		if s := m.sessions[peers[0].ID]; v.Level.Disk() || s.load.Free.Memory+s.load.Cached.Memory >= v.Size {
			m.assign(s, chore{version: v.ID}, n)
			return
		}
		n.failed, n.failure = append(n.failed, peers[0].ID), errNoMemory
	}
}

var errNoMemory = block.ErrNoSpace.Errorf("no other node has room for it in memory")

// planTrim takes the next step towards dropping an extra replica. Each that is to
// stay is checked first, in case the extra one is the only good one.
func (m *Master) planTrim(e *catalog.Entry, n *need) {
	id, extra := e.Version.ID, m.keepers(e.Version.ID)
	var candidates []candidate
	for _, node := range extra {
		s := m.sessions[node]
		candidates = append(candidates, candidate{node: s.node, doubted: s.doubted(), hasBase: slices.Contains(n.sound, node)})
	}
	for _, node := range choose(candidates, nil, m.wanted(e)) {
		if slices.Contains(n.failed, node.ID) {
			n.postpone()
			return
		} else if !slices.Contains(n.sound, node.ID) {
			m.assign(m.sessions[node.ID], chore{version: id}, n)
			return
		}
		extra = slices.DeleteFunc(extra, func(other block.NodeID) bool { return other == node.ID })
	}
	if slices.Contains(n.failed, extra[0]) {
		n.postpone()
		return
	}
	m.assign(m.sessions[extra[0]], chore{version: id, trim: true}, n)
}

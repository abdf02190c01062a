package master

import (
	"math/rand/v2"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// session is one run of a live node.
type session struct {
	node  block.Node
	epoch epoch // 0 until it registers again
	load  Load

	leaseEnd time.Time
	// silence is counted in ticks, so that a master that was itself stopped
	// does not wake up and find everyone dead.
	silence   time.Duration
	suspected bool // by gossip

	dirs        map[block.Ino]struct{} // leased
	claims      map[uint64]*claim
	digest      block.Digest
	copies      int
	unconfirmed map[block.VersionID]time.Time // holdings, and by when a report must bear them out
	drops       map[block.VersionID]struct{}  // ordered until reported gone
	pins        map[block.VersionID]block.Pin // likewise, until reported done
}

func (m *Master) register(req registration) (registered, error) {
	if err := m.catalog.Admit(m.endpoint.Cluster(), req.LastRun); err != nil {
		return registered{}, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, other := range m.sessions {
		if other.node.Name == req.Node.Name && other.node.ID != req.Node.ID {
			return registered{}, block.ErrExists.Errorf("the node at %s is already named %q", other.node.Addr, req.Node.Name)
		}
	}
	var reply registered
	if req.Starting {
		var err error
		if m.unlocked(func() { reply.Run, err = m.numberRun(req) }); err != nil {
			return reply, err
		}
	}
	s := m.sessions[req.Node.ID]
	if s != nil && s.node.Run != req.Node.Run {
		m.endSession(s) // its state directory is locked, so the earlier run is over
		s = nil
	}
	if s == nil {
		s = &session{
			node:        req.Node,
			dirs:        map[block.Ino]struct{}{},
			claims:      map[uint64]*claim{},
			unconfirmed: map[block.VersionID]time.Time{},
			pins:        map[block.VersionID]block.Pin{},
			drops:       map[block.VersionID]struct{}{},
		}
		m.sessions[req.Node.ID] = s
	}
	m.endEpoch(s)
	m.leaveSwarms(s)
	m.releaseLeases(s) // a node empties its cache before it registers
	m.doubtHoldings(s)
	m.restoreClaims(s, req.Claims)
	m.restoreLocks(s, req.Locks)
	s.epoch = epoch(rand.Uint64() | 1)
	m.epochs[s.epoch] = s
	s.heard()
	reply.Epoch = s.epoch
	return reply, nil
}

// numberRun syncs the number at once: ids made from it must never come again.
func (m *Master) numberRun(req registration) (uint64, error) {
	start := &catalog.Start{Cluster: m.endpoint.Cluster(), Node: req.Node.ID, Name: req.Node.Name, UID: req.UID, GID: req.GID}
	result := m.journal.Apply(&catalog.Op{Time: time.Now().UnixNano(), Start: start})
	if result.Err != nil {
		return 0, result.Err
	}
	return result.Run, m.journal.Sync()
}

func (s *session) heard() {
	const clockDrift = leaseTerm / 50
	s.leaseEnd, s.silence, s.suspected = time.Now().Add(leaseTerm+clockDrift), 0, false
}

func (m *Master) heartbeat(s *session, beat heartbeat) (orders, error) {
	s.heard()
	s.load = beat.Load
	for _, c := range beat.Copies {
		m.record(s, c)
	}
	if beat.More {
		return orders{}, nil
	}
	m.dropUnconfirmed(s)
	if s.digest != beat.Digest {
		m.endEpoch(s)
		return orders{}, block.ErrUnregistered.Errorf("the master's record of this node's copies is wrong")
	}
	m.reported(s.node.ID)
	return s.orders(), nil
}

func (m *Master) leave(s *session, _ none) (none, error) {
	m.endSession(s)
	return none{}, nil
}

// Suspect tells the master that gossip has found a node dead. Its session ends
// as soon as its lease has run out too.
func (m *Master) Suspect(node block.Node) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s := m.sessions[node.ID]; s != nil && s.node.Run == node.Run {
		s.suspected = true
	}
}

func (m *Master) endDeadSessions() {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	for _, s := range m.sessions {
		s.silence += tick
		if (s.silence > deadAfter || s.suspected && s.silence > leaseTerm) && now.After(s.leaseEnd) {
			m.log.Warn("node is dead", "node", s.node.Name)
			m.endSession(s)
		}
	}
}

// endEpoch refuses a node's calls, and so the renewal of its lease, until it
// registers again.
func (m *Master) endEpoch(s *session) {
	delete(m.epochs, s.epoch)
	s.epoch = 0
}

// endSession forgets a node that can no longer be using its cache.
func (m *Master) endSession(s *session) {
	delete(m.sessions, s.node.ID)
	s.leaseEnd = time.Time{}
	m.endEpoch(s)
	m.releaseLeases(s)
	m.restoreClaims(s, nil)
	m.restoreLocks(s, nil)
	m.leaveSwarms(s)
	for id := range m.holdingsOf(s) {
		m.forget(s, id)
	}
}

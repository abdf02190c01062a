package master

import (
	"context"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// session is one run of a live node.
type session struct {
	node   block.Node
	epoch  proto.Epoch // 0 from the end of one until the node registers again
	ticket int64       // of its last registration
	load   proto.Load
	hung   bool // one of its disks has stopped answering
	life   context.Context
	end    context.CancelFunc
	ended  bool

	leaseEnd time.Time
	// silence is counted in ticks, so that a master that was itself stopped
	// does not wake up and find everyone dead.
	silence   time.Duration
	suspected bool // gossip has found it dead

	deaf     bool                   // it has ignored a revocation, and not answered since
	unleased bool                   // it was deaf when its epoch began, and so gets no lease
	dirs     map[block.Ino]struct{} // that it has leases on
	grants   uint64                 // counts them, so that a revocation can tell if one overtook it
	claims   map[uint64]*claim

	lostLocks []proto.LockHolder // that its node may not know of yet
	evictions evictions

	holdings    map[block.VersionID]holding
	digest      block.Digest
	report      uint32                        // how many full reports it has begun
	reporting   bool                          // its full report is not in yet
	unconfirmed map[block.VersionID]time.Time // see expect; each with its deadline

	// Orders, which are repeated until a report shows them carried out.
	drops  map[block.VersionID]struct{}
	pins   map[block.VersionID]block.Pin
	strays map[block.VersionID]struct{} // see isStray

	chores   []chore
	working  bool      // a goroutine is doing them
	drain    *drain    // nil unless it is being drained
	enrolled time.Time // when its journal was last looked at
}

func (m *Master) newSession(node block.Node) *session {
	s := &session{
		node:        node,
		dirs:        map[block.Ino]struct{}{},
		claims:      map[uint64]*claim{},
		holdings:    map[block.VersionID]holding{},
		unconfirmed: map[block.VersionID]time.Time{},
		drops:       map[block.VersionID]struct{}{},
		pins:        map[block.VersionID]block.Pin{},
		strays:      map[block.VersionID]struct{}{},
	}
	s.life, s.end = context.WithCancel(m.life)
	m.sessions[node.ID] = s
	m.membership++
	return s
}

// heard notes a call that renews the node's lease.
func (s *session) heard() {
	s.leaseEnd, s.silence, s.suspected = time.Now().Add(proto.LeaseTerm+proto.ClockDrift), 0, false
}

// doubted reports whether a node may be dead, or its holdings out of date.
func (s *session) doubted() bool {
	return s.suspected || s.deaf || s.epoch == 0 || s.reporting || s.silence > proto.LeaseTerm
}

func (m *Master) leave(s *session, _ proto.None) (proto.None, error) {
	drained := s.drain != nil && s.drain.done
	m.endSession(s)
	if drained {
		return proto.None{}, m.strikeOff(s.node.ID)
	}
	return proto.None{}, nil
}

// suspectNode hears that gossip has found a node dead. Its session ends as soon
// as its lease has run out too.
func (m *Master) suspectNode(node block.Node) {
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
		if (s.silence > proto.DeadAfter || s.suspected && s.silence > proto.LeaseTerm) && now.After(s.leaseEnd) {
			m.log.Warn("node is dead", "node", s.node.Name)
			m.endSession(s)
		} else if s.drain != nil && now.After(s.drain.until) {
			m.endDrain(s)
		}
	}
}

// endEpoch refuses a node's calls, and so the renewal of its lease, until it
// registers again.
func (m *Master) endEpoch(s *session) {
	delete(m.epochs, s.epoch)
	s.epoch = 0
	m.lockQueue.cancelAll(s.node.ID)
}

// endSession forgets a node that can no longer be using its cache.
func (m *Master) endSession(s *session) {
	s.end()
	s.leaseEnd, s.ended = time.Time{}, true
	m.endEpoch(s)
	m.endDrain(s)
	m.releaseLeases(s)
	m.restoreClaims(s, nil)
	m.freeLocks(s)
	m.leaveSwarms(s)
	if m.removeSomeHoldings(s) {
		m.departed = append(m.departed, s)
	}
	m.membership++
	delete(m.sessions, s.node.ID) // last, so that its versions are reviewed against the nodes that there were
}

func (m *Master) endEpochs() {
	for _, s := range m.sessions {
		m.endEpoch(s)
	}
}

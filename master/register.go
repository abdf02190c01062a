package master

import (
	"errors"
	"math/rand/v2"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// register starts an epoch for a node, with the claims and locks that it has.
func (m *Master) register(req proto.RegisterRequest) (reply proto.RegisterReply, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	earlier, err := m.awaitEarlierRun(req)
	if err != nil {
		return reply, err
	}
	if err := m.admit(req); err != nil {
		return reply, err
	}
	if req.Starting || !m.catalog.Knows(req.Node.ID) { // the second: a forgotten node is back
		if reply.Run, err = m.numberRun(req); err != nil {
			return reply, err
		}
		if err := m.admit(req); err != nil { // numberRun gave up m.mu
			return reply, err
		}
	}
	s := m.sessions[req.Node.ID]
	if s != nil && (s.node.Run != req.Node.Run || s.node.Addr != req.Node.Addr) { // a session's node never changes
		if s.node.Run != req.Node.Run && s != earlier {
			return reply, block.ErrBusy // yet another run has registered meanwhile
		}
		m.endSession(s)
		s = nil
	}
	if s == nil {
		s = m.newSession(req.Node)
	}
	m.endEpoch(s)
	m.leaveSwarms(s)
	m.releaseLeases(s) // a node empties its cache before it registers
	s.doubtHoldings()
	m.restoreClaims(s, req.Claims)
	m.restoreLocks(s, req.Locks, req.Known)
	s.ticket, s.epoch = req.Attempt, proto.Epoch(rand.Uint64()|1)
	m.epochs[s.epoch], s.unleased = s, s.deaf
	s.heard()
	reply.Epoch, reply.Term = s.epoch, m.id
	return reply, nil
}

// admit says why a node cannot register. A node that has known a later catalog
// stops this master from serving anyone.
func (m *Master) admit(req proto.RegisterRequest) error {
	err := m.catalog.Admit(m.endpoint.Cluster(), req.Known, req.LastRun)
	if errors.Is(err, catalog.ErrOutdated) && !m.outdated {
		// Other nodes may have blocks that it lacks too, which it would have deleted.
		m.log.Error("serving nobody: a node has known a later catalog", "node", req.Node.Name, "error", err)
		m.outdated = true
		m.endEpochs()
	}
	switch s := m.sessions[req.Node.ID]; {
	case m.outdated:
		return catalog.ErrOutdated
	case err != nil:
		return err
	case m.life.Err() != nil:
		return errNotLeader
	case s != nil && req.Attempt <= s.ticket:
		return block.ErrUnregistered.Errorf("a later registration has come first")
	case req.Node.Master && len(m.memberships(req.Node.ID)) == 0 && len(m.term.Members()) >= maxMasters:
		return block.ErrTooLarge.Errorf("a cluster can have at most %d masters: drain or forget one, or leave out --master", maxMasters)
	}
	for _, other := range m.sessions {
		if other.node.Name == req.Node.Name && other.node.ID != req.Node.ID {
			return block.ErrExists.Errorf("the node at %s is already named %q", other.node.Addr, req.Node.Name)
		}
	}
	return nil
}

// numberRun gives a node a new run number. That is synced at once, so that ids
// made from it can never be made again.
func (m *Master) numberRun(req proto.RegisterRequest) (uint64, error) {
	start := &catalog.Start{Cluster: m.endpoint.Cluster(), Node: req.Node.ID, Name: req.Node.Name, UID: req.UID, GID: req.GID}
	result := m.commit(catalog.NewTxn(0, catalog.Op{Start: start}))
	if result.Err != nil {
		return 0, result.Err
	}
	return result.Run, m.syncJournal()
}

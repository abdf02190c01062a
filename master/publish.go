package master

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// prepare makes a draft's version pending. It also records the version's replicas,
// which their holders may not have reported yet.
func (m *Master) prepare(s *session, req proto.PrepareRequest) (proto.NamesReply, error) {
	if err := m.awaitStage(s, m.open); err != nil {
		return proto.NamesReply{}, err
	}
	if req.Op.Prepare == nil {
		return proto.NamesReply{}, block.ErrInvalid
	}
	file, id := req.Op.Prepare.Ino, req.Op.Prepare.Pending.Version.ID
	for other := m.pendingOf(file); other != 0 && other != id; other = m.pendingOf(file) {
		if err := m.awaitCloses(s, file, true); err != nil {
			return proto.NamesReply{}, err
		}
	}
	if m.catalog.Applied(req.OpID) {
		return proto.NamesReply{}, nil // the call is a repeat
	}
	if c := s.claims[req.Claim]; c == nil || c.lapsed || c.Version != id {
		return proto.NamesReply{}, block.ErrClaimLost
	}
	for node := range req.Holders {
		if holder := m.sessions[node]; holder == nil || holder.drain != nil && holder.drain.done {
			return proto.NamesReply{}, block.ErrClaimLost.Errorf("a node that took a replica has gone")
		}
	}
	for node, held := range req.Holders {
		m.expect(m.sessions[node], held)
	}
	m.prepared++
	m.claimed[id]++ // keeps the replicas even if the claim ends while apply waits
	defer m.unclaimVersion(id)
	err := m.applyOnce(s, req.OpID, &req.Op)
	if s.claims[req.Claim] == nil {
		m.untidy[file] = struct{}{}
	}
	return proto.NamesReply{}, err
}

// settle publishes or withdraws a draft's pending version, if it has one.
func (m *Master) settle(s *session, req proto.ResolveRequest) (proto.NamesReply, error) {
	if err := m.awaitStage(s, m.open); err != nil {
		return proto.NamesReply{}, err
	}
	if req.Op.Settle == nil {
		return proto.NamesReply{}, block.ErrInvalid
	}
	file := req.Op.Settle.Ino
	if c := s.claims[req.Claim]; c != nil && !req.Release {
		c.Flush = req.Flush // first, so that nobody gets a lease once nothing is pending
	}
	if m.catalog.FileOf(req.Op.Settle.Version) != nil {
		if err := m.apply(s, &req.Op); err != nil {
			return proto.NamesReply{}, err
		}
	}
	if c := s.claims[req.Claim]; c != nil && req.Release {
		// A waiting writer gets the chance to take over before the name is tidied away.
		wanted := m.waiters[file] != nil
		m.removeClaim(c)
		if !wanted {
			m.tidy(file)
		}
	}
	return m.tell(s, catalog.Self(file)), nil
}

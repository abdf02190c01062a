package master

import (
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/worker"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// revoking is a revocation on its way to one node.
type revoking struct {
	names  []proto.RevokedName
	epoch  proto.Epoch
	grants uint64 // the session's count when it was drawn up
}

// revoke returns once no other node has these keys cached. The caller sees to its
// own cache. It needs m.mu, and gives it up meanwhile.
func (m *Master) revoke(caller *session, keys []catalog.Key) {
	byNode := m.revocationsFor(caller, keys)
	if len(byNode) == 0 {
		return
	}
	m.unlocked(func() {
		var calls sync.WaitGroup
		for s, r := range byNode {
			calls.Go(func() { m.revokeFrom(s, r) })
		}
		calls.Wait()
	})
}

func (m *Master) revocationsFor(caller *session, keys []catalog.Key) map[*session]*revoking {
	var byNode map[*session]*revoking
	for _, key := range keys {
		name := proto.RevokedName{Key: key}
		if key.IsSelf() {
			e := m.catalog.Get(key)
			if e == nil {
				continue
			}
			name = proto.RevokedName{Key: e.Key(), AttributesOnly: e.IsDir()}
		}
		for s, l := range m.leases[name.Key.Dir] {
			if _, already := l.revoked[name]; already || s == caller {
				continue
			}
			if byNode == nil {
				byNode = map[*session]*revoking{}
			}
			if byNode[s] == nil {
				byNode[s] = &revoking{epoch: s.epoch, grants: s.grants}
			}
			byNode[s].names = append(byNode[s].names, name)
		}
	}
	return byNode
}

// revokeFrom revokes names from one node or, if that does not answer, waits for
// its lease to run out.
func (m *Master) revokeFrom(s *session, r *revoking) {
	reply, err := proto.RevokeReply{}, error(block.ErrUnregistered)
	if r.epoch != 0 {
		reply, err = proto.RevokeCall.Call(m.endpoint, s.node.Addr, proto.LeaseTerm, proto.RevokeRequest{Node: s.node.ID, Names: r.names})
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil {
		if s.epoch == r.epoch && r.epoch != 0 && !s.deaf && s.life.Err() == nil {
			s.deaf = true
			m.workers.Go(func() { m.awaitAnswer(s) })
		}
		m.waitOut(s, r.epoch)
		return
	}
	// If there has been a grant since, the node may have the names again.
	for _, dir := range reply.Released {
		if l := m.leases[dir][s]; l != nil && l.granted <= r.grants {
			m.releaseLease(s, dir)
		}
	}
	for _, name := range r.names {
		if l := m.leases[name.Key.Dir][s]; l != nil && l.granted <= r.grants && len(l.revoked) < maxRevokedNames {
			l.revoked[name] = struct{}{}
		}
	}
}

// awaitAnswer keeps calling a node that has ignored a revocation. Until it
// answers, it gets no lease even if it registers again: a node that can call but
// cannot be called would otherwise hold up every change by a lease's term.
func (m *Master) awaitAnswer(s *session) {
	for worker.Sleep(s.life, tick) {
		if _, err := proto.RevokeCall.CallContext(s.life, m.endpoint, s.node.Addr, proto.LeaseTerm, proto.RevokeRequest{Node: s.node.ID}); err == nil {
			m.mu.Lock()
			defer m.mu.Unlock()
			s.deaf = false
			if s.unleased {
				m.endEpoch(s)
			}
			return
		}
	}
}

// waitOut ends an epoch, and returns once the node can no longer trust what it
// cached in it: its lease has run out, or it has registered again.
func (m *Master) waitOut(s *session, old proto.Epoch) {
	const poll = proto.LeaseTerm / 100
	if s.epoch == old {
		m.endEpoch(s)
	}
	for s.epoch == 0 && time.Now().Before(s.leaseEnd) {
		m.unlocked(func() { time.Sleep(poll) })
	}
	if s.epoch == 0 {
		m.releaseLeases(s)
	}
}

package master

import (
	"github.com/blockfs/blockfs/internal/block"
)

// heartbeat renews a node's lease, takes in the changes to its copies, and answers
// with its orders. If the digests then differ, the node must register again.
func (m *Master) heartbeat(s *session, req heartbeatRequest) (heartbeatReply, error) {
	beat := req.Beat
	s.heard()
	s.load, s.hung = beat.Load, req.Hung
	for _, c := range beat.Copies {
		m.record(s, c)
		if c.Tiers == 0 {
			m.noteEviction(s, c.Version)
		}
	}
	if !s.reporting {
		m.confirmLostLocks(s)
	}
	reply := heartbeatReply{Renewal: renewal{Doubt: m.term.Doubt()}, Unleased: s.unleased, LostLocks: s.lostLocks}
	if beat.More {
		return reply, nil
	}
	m.dropUnconfirmed(s)
	if s.digest != beat.Digest {
		m.endEpoch(s)
		return reply, block.ErrUnregistered.Errorf("the master's record of this node's copies is wrong")
	}
	if s.reporting {
		s.reporting = false
		m.surveyAfter(0) // the node may take replicas that had nowhere to go
		m.reported(s.node.ID)
		m.endGrace()
	}
	reply.Renewal.Orders, reply.Renewal.Durable = s.orders(), m.durable
	return reply, nil
}

// orders returns as many of a node's outstanding orders as fit in a reply.
func (s *session) orders() orders {
	if len(s.strays) > 0 {
		return orders{SetAside: someOf(s.strays)}
	}
	s.drops, s.pins = shrunk(s.drops), shrunk(s.pins)
	o := orders{Drop: someOf(s.drops)}
	for _, pin := range s.pins {
		if o.count() == maxCopiesPerCall {
			break
		}
		o.Pin = append(o.Pin, pin)
	}
	return o
}

// shrunk replaces an empty map with a new one. Go's maps never shrink, so ranging
// over an old one costs as much as when it was largest.
func shrunk[V any](m map[block.VersionID]V) map[block.VersionID]V {
	if len(m) == 0 {
		return map[block.VersionID]V{}
	}
	return m
}

// someOf returns as many of a set as fit in a reply.
func someOf(set map[block.VersionID]struct{}) (some []block.VersionID) {
	for id := range set {
		some = append(some, id)
		if len(some) == maxCopiesPerCall {
			break
		}
	}
	return some
}

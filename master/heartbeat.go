package master

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// heartbeat renews a node's lease, takes in the changes to its copies, and answers
// with its orders. If the digests then differ, the node must register again.
func (m *Master) heartbeat(s *session, req proto.HeartbeatRequest) (proto.HeartbeatReply, error) {
	s.heard()
	s.load, s.hung = req.Load, req.DiskHung
	for _, c := range req.Copies {
		m.record(s, c)
		if c.Tiers == 0 {
			m.noteEviction(s, c.Version)
		}
	}
	if !s.reporting {
		m.confirmLostLocks(s)
	}
	reply := proto.HeartbeatReply{LeaseCut: m.term.Doubt(), NoLease: s.unleased, LostLocks: s.lostLocks}
	if req.More {
		return reply, nil
	}
	m.dropUnconfirmed(s)
	if s.digest != req.Digest {
		m.endEpoch(s)
		return reply, block.ErrUnregistered.Errorf("the master's record of this node's copies is wrong")
	}
	if s.reporting {
		s.reporting = false
		m.surveyAfter(0) // the node may take replicas that had nowhere to go
		m.reported(s.node.ID)
		m.endGrace()
	}
	reply.Orders, reply.Durable = s.orders(), m.durable
	return reply, nil
}

// orders returns as many of a node's outstanding orders as fit in a reply.
func (s *session) orders() proto.Orders {
	if len(s.strays) > 0 {
		return proto.Orders{SetAside: someOf(s.strays)}
	}
	s.drops, s.pins = shrunk(s.drops), shrunk(s.pins)
	o := proto.Orders{Drop: someOf(s.drops)}
	for _, pin := range s.pins {
		if o.Count() == proto.MaxCopiesPerCall {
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
		if len(some) == proto.MaxCopiesPerCall {
			break
		}
	}
	return some
}

package master

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

func (s *Server) retire(node block.Node) (proto.None, error) {
	m, err := s.leader()
	if err != nil {
		return proto.None{}, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if live := m.sessions[node.ID]; live != nil && live.node.Run != node.Run {
		return proto.None{}, nil // it has been started again
	} else if live != nil {
		m.endSession(live)
	}
	if err := m.dismiss(node.ID); err != nil || !m.catalog.Knows(node.ID) { // a new leader may have made it a master again
		return proto.None{}, err
	}
	return proto.None{}, m.strikeOff(node.ID)
}

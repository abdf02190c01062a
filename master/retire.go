package master

import (
	"context"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
)

// retireTimeout leaves a drained node time for a change of leader.
const retireTimeout = 2 * deadAfter

// retireCall needs no registration. A drained node's leaveCall does, and is refused if
// its epoch has ended or the leader has changed, which would leave it listed as away.
var retireCall = wire.Method[block.Node, none]{Name: "master.retire"}

// Retire takes a node that has been drained off the cluster's list. It follows Close.
func (c *Client) Retire() error {
	ctx, cancel := context.WithTimeout(context.Background(), min(retireTimeout, c.cfg.Timeout))
	defer cancel()
	for {
		addr, err := c.findLeader(ctx)
		if err == nil {
			_, err = retireCall.CallContext(ctx, c.cfg.Endpoint, addr, callTimeout, c.cfg.Self)
		}
		if err == nil || !pause(ctx, retryDelay) {
			return err
		}
	}
}

func (s *Server) retire(node block.Node) (none, error) {
	m, err := s.leader()
	if err != nil {
		return none{}, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if live := m.sessions[node.ID]; live != nil && live.node.Run != node.Run {
		return none{}, nil // it has been started again
	} else if live != nil {
		m.endSession(live)
	}
	if err := m.dismiss(node.ID); err != nil || !m.catalog.Knows(node.ID) { // a new leader may have made it a master again
		return none{}, err
	}
	return none{}, m.strikeOff(node.ID)
}

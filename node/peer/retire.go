package peer

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
)

var retireCall = wire.Method[block.NodeID, struct{}]{Name: "node.retire"}

// Retire has a node that has been drained leave the cluster, and stop. It may stop before
// it can answer.
func (c *Client) Retire(node block.Node) error {
	_, err := retireCall.CallContext(c.cfg.Tasks.Context(), c.cfg.Endpoint, node.Addr, stepTimeout, node.ID)
	return err
}

func (s *Server) retire(id block.NodeID) error {
	if id != s.cfg.Self.ID {
		return errWrongNode
	}
	services, err := s.awaitServices()
	if err != nil {
		return err
	}
	return services.Retire()
}

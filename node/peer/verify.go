package peer

import (
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// verifyTimeout is short, since the holder finishes its check whether or not anyone waits.
const verifyTimeout = 2 * time.Second

// ReportDamage has a holder check its copy, after bad bytes came from it. They may have
// been damaged on the way, so only the holder can condemn the copy.
func (c *Client) ReportDamage(holder block.Node, v block.Version) {
	c.cfg.Log.Warn("a peer served a bad copy", "node", holder.Name, "version", v.ID)
	c.cfg.Tasks.Go(func() {
		_, _ = proto.VerifyReplicaCall.CallContext(c.cfg.Tasks.Context(), c.cfg.Endpoint, holder.Addr, verifyTimeout, v)
	})
}

// verify unlists a bad copy, which the master then has replaced.
func (s *Server) verify(v block.Version) error {
	if err := v.Check(); err != nil {
		return err
	}
	copied, err := s.store.OpenUnchecked(v.ID, v.Size)
	if err != nil {
		return err
	}
	defer copied.Close()
	return copied.Verify(v)
}

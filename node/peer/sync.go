package peer

import (
	"context"
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/local"
)

// SyncVersion makes every live replica of a version survive a power cut. It has nothing to
// do for a version that is only in memory, or that has been replaced or removed.
func (c *Client) SyncVersion(ctx context.Context, v block.Version) error {
	if !v.Level.Disk() {
		return nil
	}
	// If no holder turns out to have a replica, the version may just have been replaced or
	// moved. So the master is asked again, for as long as it names new holders.
	synced := map[block.NodeID]bool{} // by each node that has been asked
	for {
		locations, err := c.locator.Locate(ctx, v.ID)
		if err != nil {
			return block.IgnoreNotFound(err)
		}
		askedBefore, anySynced := len(synced), false
		for _, location := range locations {
			if _, asked := synced[location.Node.ID]; location.Role == block.Replica && !asked {
				_, failure := proto.SyncReplicaCall.Call(c.cfg.Endpoint, location.Node.Addr, timeoutFor(v.Size), block.Version{ID: v.ID, Size: v.Size})
				synced[location.Node.ID], err = failure == nil, errors.Join(err, block.IgnoreNotFound(failure))
			}
			anySynced = anySynced || synced[location.Node.ID]
		}
		switch {
		case err != nil || anySynced:
			return err
		case len(synced) == askedBefore:
			return block.ErrIO.Errorf("no live node has a replica of version %s to sync", v.ID)
		}
	}
}

func (s *Server) sync(v block.Version) error {
	if err := validateRange(0, 0, v.Size); err != nil {
		return err
	}
	return local.Sync(s.store, v)
}

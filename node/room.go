package node

import (
	"context"

	"github.com/blockfs/blockfs/internal/block"
)

// checkRoomIn refuses a new block that would have to start on a disk, if none can take it.
func (n *Node) checkRoomIn(ctx context.Context, dir block.Ino) error {
	if n.store.CheckDisks() == nil {
		return nil
	}
	level, err := n.inheritedLevel(ctx, dir)
	if err != nil || !level.Disk() && !level.Compressed() {
		return err
	}
	return n.copies.WithRoom(n.store.CheckDisks)
}

package node

import (
	"context"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master"
)

// CheckLocks fails with master.ErrLockLost if the node has lost a lock on a file. If
// the file has locks and the node is out of touch with the master, it waits to hear.
func (n *Node) CheckLocks(ctx context.Context, file block.Ino) error {
	return n.master.CheckLocks(ctx, file)
}

// LostLocks lists the owners that are known to have lost locks on a file.
func (n *Node) LostLocks(file block.Ino) []master.LockOwner { return n.master.LostLocks(file) }

// ForgetLostLock comes once an owner can do nothing more under a lock that it lost.
func (n *Node) ForgetLostLock(file block.Ino, owner master.LockOwner) {
	n.master.ForgetLostLock(file, owner)
}

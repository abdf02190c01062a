package node

import (
	"time"

	"github.com/blockfs/blockfs/node/identity"
)

// saveInterval is how far the state directory may trail what the node knows.
const saveInterval = 2 * time.Second

// saveState saves what lets the node come back without --join, and refuse a catalog
// that is older than one it has known.
func (n *Node) saveState() error {
	members, run, known := n.gossip.Members(), n.master.Run(), n.master.Known()
	n.state.Update(func(r *identity.Record) {
		r.LastRun, r.Known = run, known
		r.RememberPeers(members)
	})
	if n.ownMaster != nil {
		n.ownMaster.guard.Save(known)
	}
	return n.state.Save()
}

func (n *Node) keepSavingState() {
	failing := false
	n.tasks.Every(saveInterval, func() {
		err := n.saveState()
		if err != nil && !failing {
			n.log.Warn("cannot update the state directory", "error", err)
		}
		failing = err != nil
	})
}

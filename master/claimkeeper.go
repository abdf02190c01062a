package master

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/claims"
	"github.com/blockfs/blockfs/master/cleanup"
	"github.com/blockfs/blockfs/master/locks"
	"github.com/blockfs/blockfs/master/proto"
)

// claimKeeper adds and removes claims, and keeps the tables that depend on them in step.
type claimKeeper struct {
	*term
	claims    *claims.Table
	locks     *locks.Table
	cleanup   *cleanup.Queue
	waiters   fileWaiters
	collector *collector
}

// addLocked grants a claim, in place of any that the node has with the same id.
func (k *claimKeeper) addLocked(node block.NodeID, want proto.Claim) *claims.Claim {
	added, replaced := k.claims.Add(node, want)
	if replaced != nil {
		k.endedLocked(replaced)
	}
	if added.Guards {
		k.copyGuardsLocked(added.File)
	}
	return added
}

func (k *claimKeeper) removeLocked(c *claims.Claim) {
	k.claims.Remove(c)
	k.endedLocked(c)
}

// endedLocked follows the end of a claim. Its version may now be garbage, its file may
// now be abandoned, and a writer or a lock may be waiting for it.
func (k *claimKeeper) endedLocked(c *claims.Claim) {
	k.collector.queueIfGarbageLocked(c.Version)
	k.cleanup.Add(c.File)
	k.waiters.wake(c.File)
	if c.Guards {
		k.copyGuardsLocked(c.File)
	}
}

// guardLocked makes a claim keep other nodes from locking its file.
func (k *claimKeeper) guardLocked(c *claims.Claim) {
	if !c.Guards {
		c.Guards = true
		k.copyGuardsLocked(c.File)
	}
}

func (k *claimKeeper) copyGuardsLocked(file block.Ino) {
	k.locks.SetGuards(file, k.claims.Guards(file))
}

// restoreLocked replaces a node's claims with those that it lists. It leaves out any that
// another writer has overtaken meanwhile, which the node finds out when it prepares.
func (k *claimKeeper) restoreLocked(node block.NodeID, listed []proto.Claim) {
	for _, c := range k.claims.Unlisted(node, listed) {
		k.removeLocked(c)
	}
	for _, want := range listed {
		if c := k.claims.Get(node, want.ID); c != nil {
			if want.Guards { // the unlock that asks for the guard may arrive with this registration
				k.guardLocked(c)
			}
		} else if e := k.catalog.Get(catalog.Self(want.File)); e != nil && hasBase(e, want) && !k.overtakenLocked(want) {
			// Nothing is collected during a takeover, so a claim cannot lapse then.
			k.addLocked(node, want).Lapsed = k.tookOver.reached()
		}
	}
}

// overtakenLocked reports whether another draft has the turn that a restored claim had.
// During a takeover only another exclusive claim counts: nodes register in any order, so
// a rewrite that is listed first may have begun second.
func (k *claimKeeper) overtakenLocked(want proto.Claim) bool {
	if k.tookOver.reached() {
		return k.claims.Blocks(want)
	}
	return want.Exclusive && k.claims.HasExclusive(want.File)
}

// hasBase reports whether a file still has the version that a claim's draft started from.
func hasBase(e *catalog.Entry, c proto.Claim) bool { return c.Base == nil || *c.Base == e.Version.ID }

package master

import (
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/cleanup"
	"github.com/blockfs/blockfs/master/locations"
	"github.com/blockfs/blockfs/master/repair"
	"github.com/blockfs/blockfs/master/reservations"
	"github.com/blockfs/blockfs/master/sessions"
)

// copiesPerSweep bounds how many of a dead node's copies are dealt with in one critical section.
const copiesPerSweep = 1 << 14

// copyTracker adds and removes copies, and starts what follows from each: garbage
// collection, pinning, repair, or the removal of a memory-only block that has no copy left.
type copyTracker struct {
	*term
	locations    *locations.Table
	cleanup      *cleanup.Queue
	collector    *collector
	pinner       *pinner
	replication  *replication
	reservations *reservations.Table
}

// record takes in the copies of a heartbeat. One with no tiers has gone.
func (t *copyTracker) record(caller sessions.Caller, copies []block.Copy) error {
	return scanFor(t.term, caller, slices.Values(copies), func(c block.Copy) {
		if c.Tiers == 0 {
			t.noteDroppedLocked(caller.Node.ID, c.Version)
		} else {
			t.storedLocked(caller.Node.ID, c)
		}
		t.replication.reviewLocked(c.Version, 0)
	})
}

func (t *copyTracker) storedLocked(node block.NodeID, c block.Copy) {
	if t.locations.Record(node, c) && t.predatesRecoveryLocked(c) {
		t.locations.OrderSetAside(node, c.Version)
	}
	t.collector.reviewReportedLocked(c.Version)
	t.pinner.reviewLocked(c.Version)
}

// predatesRecoveryLocked reports whether a replica that looks like garbage must be set aside
// and not deleted. It is older than a recovery of the catalog, so the catalog may lack it
// although it was never removed. A node that has run through the recovery goes on making such ids.
func (t *copyTracker) predatesRecoveryLocked(c block.Copy) bool {
	return c.Role == block.Replica && c.Tiers&block.Disk != 0 &&
		t.catalog.Position().Predates(uint64(c.Version)) && t.collector.isGarbageLocked(c.Version) && !t.reservations.MayBeUnsent(c.Version)
}

// noteDroppedLocked follows a node's report that a copy has gone. If that was the last copy of a
// memory-only block, the node has evicted the block. If its own put did that, it waits for the name to go.
func (t *copyTracker) noteDroppedLocked(node block.NodeID, id block.VersionID) {
	if t.locations.Remove(node, id) {
		t.queueIfLostLocked(id)
	}
	if t.locations.Count(id) > 0 {
		return
	}
	if e := published(t.catalog, id); e != nil && inMemoryOnly(e) {
		t.cleanup.EvictedBy(node).Add(e.Ino)
	}
}

// queueIfLostLocked follows the loss of a copy for any reason, such as its node's death. It queues a
// memory-only file that has none left, for the next round of cleanup. Nobody waits for that.
func (t *copyTracker) queueIfLostLocked(id block.VersionID) {
	if t.locations.Count(id) > 0 {
		return
	}
	// This is looser than inMemoryOnly, so that a first put's pending version is queued too.
	if e := t.catalog.FileOf(id); e != nil && !e.Version.Level.Disk() {
		t.cleanup.Add(e.Ino)
	}
}

// removeStale comes at the end of a report, and removes the copies that the node should
// have mentioned by now.
func (t *copyTracker) removeStale(caller sessions.Caller) error {
	node, now := caller.Node.ID, time.Now()
	return scanFor(t.term, caller, t.locations.MaybeStale(node), func(id block.VersionID) {
		if t.locations.IsStale(node, id, now) {
			t.noteDroppedLocked(node, id)
			t.replication.reviewLocked(id, 0)
		}
	})
}

// sweepLocked deals with a batch of the copies of nodes whose sessions have ended, and
// reports whether there are more.
func (t *copyTracker) sweepLocked() (more bool) {
	for _, id := range t.locations.Sweep(copiesPerSweep) {
		t.queueIfLostLocked(id)
		t.replication.reviewLocked(id, repair.Grace)
	}
	return t.locations.NeedsSweep()
}

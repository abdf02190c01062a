package master

import (
	"slices"
	"sync"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/claims"
	"github.com/blockfs/blockfs/master/locations"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/reservations"
	"github.com/blockfs/blockfs/master/sessions"
)

// collector syncs the journal, and has garbage deleted. A copy is garbage when neither the
// catalog nor a claim has its version. Version ids are not reused, so once the leader has
// taken over, what is garbage stays garbage.
type collector struct {
	*term
	claims       *claims.Table
	locations    *locations.Table
	reservations *reservations.Table
	committer    *committer

	queue []block.VersionID // garbage that waits for the next sync; guarded by mu
	// unclaimed has reported versions that look like garbage, but may be those of deferred
	// creates. It is guarded by mu.
	unclaimed []block.VersionID
	// collecting is held through a collection, so that the end of one means that all the
	// garbage from before it has been ordered dropped.
	collecting sync.Mutex
}

func (c *collector) isGarbageLocked(id block.VersionID) bool {
	return !c.claims.Protects(id) && !c.catalog.Keeps(id)
}

// queueIfGarbageLocked has a version's copies dropped, if it is garbage. If it has a replica
// on disk, they all wait for the next sync, since a power cut could still undo its removal.
// During a takeover every version waits, since a claim on it may yet be restored.
func (c *collector) queueIfGarbageLocked(id block.VersionID) {
	if !c.isGarbageLocked(id) {
		return
	}
	for held := range c.locations.Of(id) {
		if !c.tookOver.reached() || held.IsDiskReplica() {
			c.queue = append(c.queue, id)
			return
		}
	}
	c.locations.OrderDrop(id)
}

// reviewReportedLocked is queueIfGarbageLocked for a version that a node has reported, and
// whose claim may be yet to come. During a takeover its writer may not have registered.
func (c *collector) reviewReportedLocked(id block.VersionID) {
	switch {
	case !c.isGarbageLocked(id):
	case !c.tookOver.reached() || c.reservations.MayBeUnsent(id):
		c.unclaimed = append(c.unclaimed, id)
	default:
		c.queueIfGarbageLocked(id)
	}
}

// tick collects. It ignores errors, because a failure to sync ends the term.
func (c *collector) tick() { _ = c.collect() }

// sync answers a node's fsync, and a node that needs the room that garbage takes.
func (c *collector) sync(sessions.Caller, proto.None) (proto.None, error) {
	return proto.None{}, c.collect()
}

// collect syncs the journal, and then orders the garbage from before that sync dropped.
func (c *collector) collect() error {
	c.collecting.Lock()
	defer c.collecting.Unlock()
	doomed := c.takeGarbage()
	if err := c.committer.sync(); err != nil {
		return err
	}
	scan(c.term, slices.Values(doomed), func(id block.VersionID) bool {
		c.locations.OrderDrop(id)
		return true
	})
	return nil
}

// takeGarbage empties the queue, and returns those of its versions that are still garbage.
func (c *collector) takeGarbage() (doomed []block.VersionID) {
	if !c.tookOver.reached() {
		return nil
	}
	c.mu.Lock()
	unclaimed := c.unclaimed
	c.unclaimed = nil
	c.mu.Unlock()
	scan(c.term, slices.Values(unclaimed), func(id block.VersionID) bool {
		c.reviewReportedLocked(id)
		return true
	})

	c.mu.Lock()
	queued := c.queue
	c.queue = nil
	c.mu.Unlock()
	scan(c.term, slices.Values(queued), func(id block.VersionID) bool {
		if c.isGarbageLocked(id) {
			doomed = append(doomed, id)
		}
		return true
	})
	return doomed
}

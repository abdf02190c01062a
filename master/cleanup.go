package master

import (
	"errors"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/claims"
	"github.com/blockfs/blockfs/master/cleanup"
	"github.com/blockfs/blockfs/master/locations"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/sessions"
)

// cleaner finishes what a file's writer left pending, and removes the files that are
// abandoned, evicted or expired. It is the reverse of collector, which deletes the copies
// of files that have been removed.
//
// It does nothing until the leader has taken over, since a node that has not reported may
// have a claim or a copy.
type cleaner struct {
	*term
	claims    *claims.Table
	locations *locations.Table
	queue     *cleanup.Queue
	changer   *changer
}

// inMemoryOnly reports whether a file is removed when its last copy goes.
func inMemoryOnly(e *catalog.Entry) bool { return e.Version.ID != 0 && !e.Version.Level.Disk() }

// nextStepLocked returns the next operation that a file needs, if any.
func (c *cleaner) nextStepLocked(file block.Ino) (op catalog.Op, needed bool) {
	e := c.catalog.Get(catalog.Self(file))
	switch {
	case e == nil:
		return op, false
	case e.Pending != nil:
		if c.claims.Protects(e.Pending.Version.ID) {
			return op, false
		}
		// Its node has gone, but the close may have returned. So it is published, unless
		// the version that it needs has gone.
		whole := e.Pending.Needs == 0 || c.catalog.Has(e.Pending.Needs)
		return catalog.Op{Resolve: &catalog.Resolve{Ino: file, Version: e.Pending.Version.ID, Publish: whole}}, true
	case c.claims.Claimed(file):
		return op, false
	}
	lost := e.FirstPut || inMemoryOnly(e) && c.locations.Count(e.Version.ID) == 0
	if !lost && !e.Expired(time.Now().UnixNano()) {
		return op, false
	}
	only := &catalog.FileVersion{File: file, Version: e.Version.ID}
	return catalog.Op{Remove: &catalog.Remove{At: e.Key(), Only: only, IfExpired: !lost}}, true
}

// clean takes all the steps that a file needs. After a failure it leaves the file queued.
func (c *cleaner) clean(file block.Ino) {
	for c.tookOver.reached() {
		// The change begins in the critical section that decides on it, so that no claim
		// is granted in between.
		c.mu.Lock()
		c.queue.Remove(file)
		op, needed := c.nextStepLocked(file)
		if !needed {
			c.mu.Unlock()
			return
		}
		ch := c.changer.beginLocked(noCaller, catalog.NewTxn(0, op))
		c.mu.Unlock()

		c.changer.commit(&ch)

		c.mu.Lock()
		err := c.changer.endLocked(&ch)
		failed := err != nil && !errors.Is(err, block.ErrNotFound)
		if failed {
			c.queue.Add(file)
		}
		c.mu.Unlock()
		if failed {
			return
		}
	}
}

// dequeueLocked reports whether clean has anything to do for a file now. It takes a file
// that needs nothing out of the queue.
func (c *cleaner) dequeueLocked(file block.Ino) (needed bool) {
	if !c.tookOver.reached() {
		return false
	}
	if _, needed = c.nextStepLocked(file); !needed {
		c.queue.Remove(file)
	}
	return needed
}

// queueIfNeeded queues a file, unless clean would have nothing to do for it.
func (c *cleaner) queueIfNeeded(file block.Ino) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, needed := c.nextStepLocked(file); needed {
		c.queue.Add(file)
	}
}

// cleanQueued cleans the files that are in the queue.
func (c *cleaner) cleanQueued() {
	if !c.tookOver.reached() {
		return
	}
	c.mu.Lock()
	files, evictions := c.queue.Take(), c.queue.Evictions()
	c.mu.Unlock()
	for file := range files {
		if c.over() {
			return
		}
		c.clean(file)
	}
	for _, list := range evictions {
		_ = c.cleanEvictions(list) // what is left waits for the next tick
	}
}

// removeEvicted removes the names of the memory-only blocks that the caller has evicted.
func (c *cleaner) removeEvicted(caller sessions.Caller, _ proto.None) (proto.None, error) {
	c.mu.Lock()
	list := c.queue.EvictedBy(caller.Node.ID)
	c.mu.Unlock()
	return proto.None{}, c.cleanEvictions(list)
}

// cleanEvictions cleans the files that are in a list now. If that takes longer than
// proto.PollWait it fails with block.ErrBusy, and the node asks again.
func (c *cleaner) cleanEvictions(list *cleanup.Evictions) error {
	deadline := time.Now().Add(proto.PollWait)
	list.Removing.Lock()
	defer list.Removing.Unlock()
	c.mu.Lock()
	count := list.Len()
	c.mu.Unlock()
	for range count {
		if c.over() || time.Now().After(deadline) {
			return block.ErrBusy
		}
		c.mu.Lock()
		file := list.Next()
		c.mu.Unlock()
		c.clean(file)
	}
	return nil
}

// removeExpired removes the blocks that have outlived their time to live. It has a worker
// to itself, so that no other cleanup waits behind a backlog of them.
func (c *cleaner) removeExpired() {
	if !c.tookOver.reached() {
		return
	}
	for file := range c.catalog.Expired(time.Now()) {
		if c.over() {
			return
		}
		c.clean(file)
	}
}

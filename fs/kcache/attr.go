package kcache

import (
	"time"

	"github.com/blockfs/blockfs/fs/inodes"
	"github.com/blockfs/blockfs/fs/proc"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node/vfs"
)

// severalThreads is the cachedAttr.reader of attributes that may have gone to more than one thread.
const severalThreads = proc.Unknown

// A notification for an inode that the kernel does not have yet is repeated, ever less often.
const firstInodePoll, lastInodePoll = 50 * time.Microsecond, 5 * time.Millisecond

// cachedAttr records that the kernel may have an inode's attributes.
type cachedAttr struct {
	until time.Time
	grant uint64 // the number of the latest reply that gave them
	// reader is the thread that has had every reply since the last invalidation, or severalThreads.
	reader proc.Thread
	// changing is set while a request of the kernel's own changes them: see ownchange.go.
	changing bool
}

// GetAttr records that a thread is being given an inode's attributes, and returns how long the
// kernel may cache them. They were worked out for a binding, and must be worked out again if
// it reports false, because the inode has been bound to other content meanwhile.
func (c *Cache) GetAttr(in *inodes.Inode, bound inodes.Binding, file vfs.File, since Generation, thread proc.Thread) (time.Duration, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	view, ok := c.inodes.SetLastAttr(in, bound, file)
	if !ok {
		return 0, false
	}
	if earlier, cached := c.attrs[in.ID]; cached && earlier.reader != thread {
		thread = severalThreads
	}
	return c.grantAttr(&view, leaseOn(file, since), thread), true
}

// grantAttr returns how long the kernel may cache attributes under a lease. It needs c.mu.
func (c *Cache) grantAttr(in *inodes.View, lease Lease, reader proc.Thread) time.Duration {
	now := time.Now()
	timeout := c.timeout(in, lease, now)
	if timeout == 0 || lease.NameOnly {
		return 0
	}
	c.lastGrant++
	c.attrs[in.Inode.ID] = cachedAttr{until: now.Add(timeout + replyDelay), grant: c.lastGrant, reader: reader}
	delete(c.deferred, in.Inode.ID)
	return timeout
}

// dropAttr needs c.mu.
func (c *Cache) dropAttr(id uint64) {
	delete(c.attrs, id)
	delete(c.deferred, id)
}

// ForgetAttributes invalidates the attributes of a file whose entry has left the node's cache.
func (c *Cache) ForgetAttributes(file block.Ino) {
	var buffer [2]invalidation
	for _, due := range c.planForget(buffer[:0], file) {
		// A kernel that lacks the inode has either forgotten it, and is about to say so, or has
		// yet to take it from the reply to a lookup, whose attributes it would then believe.
		for poll := firstInodePoll; !c.kernel.InvalidateAttr(due.inode) && c.mayHaveAttr(due.inode); poll = min(2*poll, lastInodePoll) {
			time.Sleep(poll)
		}
		c.noteAttrInvalidated(due)
	}
}

func (c *Cache) mayHaveAttr(id uint64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Now().Before(c.attrs[id].until)
}

func (c *Cache) planForget(plan []invalidation, file block.Ino) []invalidation {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lost[file%lostSlots] = Generation(c.generation.Add(1))
	var buffer [4]uint64
	for _, id := range c.inodes.AppendIDs(buffer[:0], file) {
		if c.attrs[id].changing {
			c.deferred[id] = struct{}{}
		} else {
			plan = c.planInvalidation(plan, id)
		}
	}
	return plan
}

// InvalidateAttr returns once the kernel no longer has one inode's attributes.
func (c *Cache) InvalidateAttr(in *inodes.Inode) {
	var buffer [1]invalidation
	c.mu.Lock()
	plan := c.planInvalidation(buffer[:0], in.ID)
	c.mu.Unlock()
	c.invalidateAttrs(plan)
}

// invalidation is a notification that is due, and the latest reply that it takes back.
type invalidation struct{ inode, grant uint64 }

// planInvalidation adds an inode to a plan, if the kernel may still have its attributes. They
// stay recorded until the notification has returned. So a second caller sends its own, and
// does not return while the kernel still has them. It needs c.mu.
func (c *Cache) planInvalidation(plan []invalidation, id uint64) []invalidation {
	if attr, cached := c.attrs[id]; cached && time.Now().Before(attr.until) {
		return append(plan, invalidation{inode: id, grant: attr.grant})
	}
	c.dropAttr(id)
	return plan
}

// invalidateAttrs carries out a plan.
func (c *Cache) invalidateAttrs(plan []invalidation) {
	for _, due := range plan {
		c.kernel.InvalidateAttr(due.inode)
		c.noteAttrInvalidated(due)
	}
}

func (c *Cache) noteAttrInvalidated(due invalidation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.attrs[due.inode].grant == due.grant { // otherwise a later reply has given them again
		c.dropAttr(due.inode)
	}
}

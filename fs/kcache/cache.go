// Package kcache tracks the names and attributes that the kernel has cached, and
// invalidates them.
//
// The kernel may cache an entry only within the node's lease on it, and for at most
// maxTimeout. When the node loses the entry, its client calls the Cache, and acknowledges
// the master's revocation only afterwards. So what the kernel has is as good as asking.
//
// Invariants:
//   - Whatever the kernel may have is recorded before the reply that gives it is sent, and
//     stays recorded until it has expired or a notification of it has returned.
//   - The kernel may not cache what was read from the node before an invalidation began:
//     see Generation.
//   - No notification is sent with Cache.mu held, since the kernel can make one wait.
//
// Lock order: Cache.mu, then the inode table's lock, under which nothing waits. A reply is
// recorded in both in one step, so no invalidation can come between the two.
package kcache

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/fs/inodes"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node/vfs"
)

const (
	// maxTimeout is the longest that the kernel may cache anything.
	maxTimeout = 250 * time.Millisecond
	// replyDelay allows for the kernel starting a timeout later than the cache does.
	replyDelay = 150 * time.Millisecond
	// lostSlots is a prime, because inode numbers from different nodes differ in their high bits.
	lostSlots = 1021
)

// Notifier sends notifications to the kernel. Each has taken effect when it returns.
type Notifier interface {
	// InvalidateAttr also makes the kernel ignore the attributes in replies that are on their way.
	// But it does nothing, and reports false, if the kernel does not have the inode.
	InvalidateAttr(inode uint64) (found bool)
	// InvalidateName waits for the kernel's lock on the directory.
	InvalidateName(dir uint64, name string)
}

// Cache records what the kernel has cached of one mount.
type Cache struct {
	inodes     *inodes.Table
	kernel     Notifier
	generation atomic.Uint64

	mu         sync.Mutex
	lost       [lostSlots]Generation      // when a file was last lost, by its number modulo lostSlots
	lastGrant  uint64                     // numbers the replies that are recorded
	attrs      map[uint64]cachedAttr      // by inode id
	deferred   map[uint64]struct{}        // inodes whose invalidation has been put off: see ownchange.go
	dirs       map[block.Ino][]*directory // one for each of a directory's inodes
	namesUntil time.Time                  // how long the kernel may have any name at all
}

// New returns the cache of a kernel that has nothing cached yet.
func New(table *inodes.Table, kernel Notifier) *Cache {
	return &Cache{
		inodes: table, kernel: kernel,
		attrs: map[uint64]cachedAttr{}, deferred: map[uint64]struct{}{}, dirs: map[block.Ino][]*directory{},
	}
}

// Generation counts the entries that the node has lost. A request notes it before it asks
// the node for an entry. If the node has lost that entry since, its invalidation may already
// have passed, so the kernel may not cache it.
type Generation uint64

// Generation returns the count now.
func (c *Cache) Generation() Generation { return Generation(c.generation.Load()) }

// Lease is the node's lease on an entry, as it was found after a generation had been noted.
// The zero Lease lets the kernel cache nothing.
type Lease struct {
	Until time.Time
	Since Generation
	// NameOnly leaves the attributes out.
	NameOnly bool
}

// leaseOn gives a draft no lease, since it can change at any moment.
func leaseOn(file vfs.File, since Generation) Lease {
	if file.Draft {
		return Lease{}
	}
	return Lease{Until: file.Until, Since: since, NameOnly: file.Busy}
}

// Entry is the reply to a lookup: an inode, and how long the kernel may cache its
// attributes and its name. The kernel owes a Forget for each.
type Entry struct {
	inodes.View
	AttrTimeout, NameTimeout time.Duration
}

// Lookup records that the kernel is being given the file at a dentry.
func (c *Cache) Lookup(at inodes.Dentry, file vfs.File, since Generation) Entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.grantEntry(at, c.inodes.Lookup(at, file), leaseOn(file, since))
}

// LookupPrivate is Lookup with a new private inode, of which the kernel may cache nothing.
func (c *Cache) LookupPrivate(at inodes.Dentry, file vfs.File) Entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.grantEntry(at, c.inodes.LookupPrivate(at, file), Lease{})
}

// LookupOpened is Lookup with the inode that CREATE has just bound.
//
// If the file is a new draft, newDraft is the lease on its entry. The kernel may cache
// the attributes of such a draft while it has only this handle: they change only through
// this inode, and the kernel invalidates what it changes itself. Otherwise it would ask
// for them again before the open had returned.
func (c *Cache) LookupOpened(in *inodes.Inode, at inodes.Dentry, file vfs.File, since Generation, newDraft Lease) Entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry := c.grantEntry(at, c.inodes.LookupOpened(in, file), leaseOn(file, since))
	if entry.AttrTimeout == 0 && entry.Handles == 1 {
		entry.AttrTimeout = c.grantAttr(&entry.View, newDraft, severalThreads)
	}
	return entry
}

// grantEntry does not let the kernel cache a dentry that has borrowed its inode, so an inode has
// at most one name to invalidate. It needs c.mu.
func (c *Cache) grantEntry(at inodes.Dentry, in inodes.View, lease Lease) Entry {
	entry := Entry{View: in, AttrTimeout: c.grantAttr(&in, lease, severalThreads)}
	if in.At == at {
		entry.NameTimeout = c.grantName(&in, lease)
	}
	return entry
}

// timeout returns how long from now the kernel may cache anything under a lease. It needs c.mu.
func (c *Cache) timeout(in *inodes.View, lease Lease, now time.Time) time.Duration {
	if lease.Until.IsZero() || in.Private || c.lost[in.File%lostSlots] > lease.Since {
		return 0
	}
	return max(min(lease.Until.Sub(now), maxTimeout+replyDelay)-replyDelay, 0)
}

// Forget drops some of the kernel's references to an inode.
func (c *Cache) Forget(id, lookups uint64) {
	if last, dropped := c.inodes.Forget(id, lookups); dropped {
		c.Drop(last)
	}
}

// Drop ends the record of an inode that has left the table.
func (c *Cache) Drop(in inodes.View) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropAttr(in.Inode.ID)
	c.dropNames(&in)
}

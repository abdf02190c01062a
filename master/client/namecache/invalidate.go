package namecache

import (
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// While a node caches a directory, each change in it costs the writer a revocation.
// So the cache releases the directories that it is not reading.
const (
	// An unread directory is released once its revocations have cost as much as listing
	// it again would, and after maxDirRevocations at most.
	maxDirRevocations = 16
	// After maxIdleRevocations with no read of any directory, as when another node removes
	// a tree, each revocation also releases other directories, of about releaseWeight in all.
	maxIdleRevocations = 4 * maxDirRevocations
	releaseWeight      = 256 << 10
)

// Invalidations is what has left the cache, and so must leave the kernel's cache too.
type Invalidations struct {
	Entries []block.Ino
	Revoked bool // there was a revocation, or the lease ended, even if no entry left
}

// TakeInvalidations returns what has left the cache since the last call.
func (c *Cache) TakeInvalidations() Invalidations {
	c.mu.Lock()
	defer c.mu.Unlock()
	taken := c.pending
	c.pending = Invalidations{}
	return taken
}

// Revoke forgets some names. It returns the directories of which it now caches nothing.
func (c *Cache) Revoke(names []proto.RevokedName) (released []block.Ino) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range names {
		key := name.Key
		c.invalidate(key)
		if d := c.dirs[key.Dir]; d != nil && d.idleRevocations < min(1+len(d.names)/entriesPerLookup, maxDirRevocations) {
			d.idleRevocations++
		} else if !slices.Contains(released, key.Dir) {
			c.dropDir(key.Dir)
			released = append(released, key.Dir)
		}
	}
	if c.idleRevocations++; c.idleRevocations > maxIdleRevocations {
		released = append(released, c.shrinkTo(c.weight-releaseWeight)...)
	}
	c.pending.Revoked = true
	return released
}

// Shrink brings the cache within its bound, and reports whether that dropped anything.
func (c *Cache) Shrink() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.shrinkTo(maxWeight)) > 0
}

// shrinkTo drops directories at random until the cache is within a weight.
func (c *Cache) shrinkTo(weight int) (dropped []block.Ino) {
	if c.weight <= weight {
		return nil
	}
	for dir := range c.dirs {
		c.dropDir(dir)
		dropped = append(dropped, dir)
		if c.weight <= weight {
			break
		}
	}
	return dropped
}

// invalidate forgets a key, and marks it stale for the calls under way.
func (c *Cache) invalidate(key catalog.Key) {
	if key.IsEverything() {
		c.dropDir(key.Dir)
		return
	}
	c.markStale(key)
	key, ok := c.nameOf(key)
	d := c.dirs[key.Dir]
	if !ok || d == nil {
		return
	}
	c.remove(d, key.Name)
	if _, already := d.unknown[key.Name]; d.isListed() && !already {
		d.unknown[key.Name] = struct{}{}
		c.weight += nameWeight
	}
}

func (c *Cache) dropDir(dir block.Ino) {
	c.markStale(catalog.Everything(dir))
	if d := c.dirs[dir]; d != nil {
		for name := range d.names {
			c.remove(d, name)
		}
		c.weight -= (len(d.unknown) + 1) * nameWeight
		delete(c.dirs, dir)
	}
}

func (c *Cache) remove(d *directory, name string) {
	old, ok := d.names[name]
	if !ok {
		return
	}
	delete(d.names, name)
	c.weight -= old.weight()
	if old.entry != nil {
		delete(c.keys, old.entry.Ino)
		c.pending.Entries = append(c.pending.Entries, old.entry.Ino)
	}
}

func (c *Cache) markStale(key catalog.Key) {
	for f := range c.fills {
		f.markStale(key)
	}
}

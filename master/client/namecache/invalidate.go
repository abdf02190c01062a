package namecache

import (
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// Each change to a name that a node has cached costs the writer a revocation, and so does
// each new name in a directory that it has listed. So the cache gives up what it is not using.
const (
	// An unread directory is released once its revocations have cost as much as listing
	// it again would, and after maxDirRevocations at most. As many new names end a listing,
	// even of a directory that is being read.
	maxDirRevocations = 16
	// After maxIdleRevocations with no read of any directory, as when another node removes
	// a tree, each revocation also releases other directories, of about releaseWeight in all.
	maxIdleRevocations = 4 * maxDirRevocations
	releaseWeight      = 256 << 10
	// maxDropped bounds Cache.dropped, and maxOffered how many of those one revocation offers to release.
	maxDropped = 4096
	maxOffered = 256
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

// GivenUp is what the cache has forgotten beyond the names of a revocation, so that the
// leader need not revoke it.
type GivenUp struct {
	Unlisted []block.Ino // directories in which it knows no name to be absent
	Released []block.Ino // those of the revocation's directories of which it has nothing
	Others   []block.Ino // other such directories, which are offered again until NoteReleased
}

// Revoke forgets some names.
func (c *Cache) Revoke(names []proto.RevokedName) (given GivenUp) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range names {
		c.revoke(name.Key, &given)
	}
	if c.idleRevocations++; c.idleRevocations > maxIdleRevocations {
		c.shrinkTo(c.weight - releaseWeight)
	}
	for dir := range c.dropped {
		if len(given.Others) == maxOffered {
			break
		}
		if !slices.Contains(given.Released, dir) {
			c.markStale(catalog.Everything(dir)) // the leader will end the leases of the replies that are on their way
			given.Others = append(given.Others, dir)
		}
	}
	c.pending.Revoked = true
	return given
}

func (c *Cache) revoke(key catalog.Key, given *GivenUp) {
	var old item
	var wasCached bool
	if d := c.dirs[key.Dir]; d != nil {
		old, wasCached = d.names[key.Name]
	}
	if old.entry != nil && c.dirs[old.entry.Ino] != nil {
		c.dirs[old.entry.Ino].misses.noteOthersChange()
	}
	c.invalidate(key)

	d := c.dirs[key.Dir]
	release := d == nil
	if d != nil {
		listingCost := 1 + len(d.names)/entriesPerLookup
		if wasCached {
			d.idleRevocations++
		} else {
			d.wastedRevocations++
		}
		if d.isListed() && d.wastedRevocations > min(listingCost, maxDirRevocations) {
			c.unlist(key.Dir)
			given.Unlisted = append(given.Unlisted, key.Dir)
		}
		// Revocations are wasted without a listing too, if the leader has lost track of the names.
		release = d.idleRevocations > min(listingCost, maxDirRevocations) || d.wastedRevocations > listingCost+maxDirRevocations
	}
	if release && !slices.Contains(given.Released, key.Dir) {
		c.dropDir(key.Dir)
		given.Released = append(given.Released, key.Dir)
	}
}

// NoteReleased records that the leader is being told that nothing is cached of some directories.
func (c *Cache) NoteReleased(dirs []proto.ReleasedDir) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, released := range dirs {
		if len(released.Kept) == 0 {
			delete(c.dropped, released.Dir)
		}
	}
}

// Unlist forgets which names some directories lack.
func (c *Cache) Unlist(dirs []block.Ino) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, dir := range dirs {
		c.unlist(dir)
	}
}

func (c *Cache) unlist(dir block.Ino) {
	c.markStale(catalog.Everything(dir))
	d := c.dirs[dir]
	if d == nil {
		return
	}
	c.removeAbsent(d)
	c.weight -= len(d.unknown) * nameWeight
	d.unknown, d.wastedRevocations = nil, 0
	d.misses.noteOthersChange()
}

// Shrink brings the cache within its bound, and reports whether that dropped anything.
func (c *Cache) Shrink() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.shrinkTo(maxWeight)
}

// shrinkTo drops directories at random until the cache is within a weight, and reports
// whether it was over that.
func (c *Cache) shrinkTo(weight int) bool {
	if c.weight <= weight {
		return false
	}
	for dir := range c.dirs {
		if c.dropDir(dir); c.weight <= weight {
			break
		}
	}
	return true
}

// invalidate forgets a key, and marks it stale for the calls under way.
func (c *Cache) invalidate(key catalog.Key) {
	if key.IsEverything() {
		c.dropDir(key.Dir)
		return
	}
	c.markStale(key)
	c.forget(key)
}

// forget takes a name, or a key from catalog.Self for all the names of an inode.
func (c *Cache) forget(key catalog.Key) {
	if !key.IsSelf() {
		c.forgetName(key)
		return
	}
	for name, ok := c.keys.any(key.Dir); ok; name, ok = c.keys.any(key.Dir) {
		c.forgetName(name)
	}
}

func (c *Cache) forgetName(key catalog.Key) {
	d := c.dirs[key.Dir]
	if d == nil {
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
		if len(c.dropped) < maxDropped {
			c.dropped[dir] = struct{}{}
		}
	}
}

// removeAbsent removes the records of the names that do not exist.
func (c *Cache) removeAbsent(d *directory) {
	for name, found := range d.names {
		if found.entry == nil {
			c.remove(d, name)
		}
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
		c.keys.remove(old.entry.Ino, old.entry.Key())
		c.pending.Entries = append(c.pending.Entries, old.entry.Ino)
	}
}

func (c *Cache) markStale(key catalog.Key) {
	for f := range c.fills {
		f.markStale(key, anyOrder)
	}
}

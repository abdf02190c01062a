package client

import (
	"math"
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/bootclock"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

const (
	// maxCacheWeight bounds the cache, in the units of catalog.Entry.Weight.
	maxCacheWeight = 96 << 20
	absentWeight   = 64
	// Every name that a node caches costs its writers a revocation. So a node gives
	// up a directory that it is not using, once the revocations have cost as much
	// as listing it again would, or after releaseAfter of them at most.
	releaseAfter   = 16
	entriesPerCall = 16 // a listing fetches so many in the time of one lookup
	// After idleAfter revocations with no use of any directory, as when another node
	// removes a tree, each one has it give up others too, until releaseWeight has gone.
	idleAfter     = 4 * releaseAfter
	releaseWeight = 256 << 10
)

type cached struct {
	entry   *catalog.Entry // nil: the name is absent
	holders []block.NodeID
}

func (c cached) weight() int {
	if c.entry == nil {
		return absentWeight
	}
	return c.entry.Weight()
}

// cache holds what a node knows of the catalog under lease.
type cache struct {
	mu     sync.Mutex
	until  bootclock.Time // the end of the lease
	dirs   map[block.Ino]*dirCache
	keys   map[block.Ino]catalog.Key // where each cached entry is
	weight int
	unused int                // revocations since the last use
	fills  map[*fill]struct{} // calls under way
	mirror *mirrorFeed
}

type dirCache struct {
	names map[string]cached
	// unknown is nil until the directory has been listed. From then on a name
	// in neither map is absent.
	unknown map[string]struct{}
	misses  int // lookups that it could not answer
	unused  int // revocations since the last use
}

func newCache() *cache {
	return &cache{
		dirs:   map[block.Ino]*dirCache{},
		keys:   map[block.Ino]catalog.Key{},
		fills:  map[*fill]struct{}{},
		mirror: newMirrorFeed(),
	}
}

func (d *dirCache) find(name string) (c cached, known bool) {
	if c, known = d.names[name]; known || d.unknown == nil {
		return c, known
	}
	_, unknown := d.unknown[name]
	return c, !unknown
}

// get returns what is at a key, if that is known. An absent name has no Entry.
func (c *cache) get(key catalog.Key) (view proto.View, known bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key, ok := c.resolve(key)
	d := c.dirs[key.Dir]
	until := c.leasedUntil()
	if !ok || d == nil || until.IsZero() {
		return proto.View{}, false
	}
	d.unused, c.unused = 0, 0
	found, known := d.find(key.Name)
	if !known {
		d.misses++
	}
	return proto.View{Entry: found.entry, Holders: found.holders, Until: until}, known
}

// around returns the cached entries of a directory whose inos are close to one,
// the later ones first. The same node made them, at about the same time.
func (c *cache) around(dir, ino block.Ino) (views []proto.View) {
	const reach = 512
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, step := range []block.Ino{1, math.MaxUint64} { // the second wraps around to -1
		for distance := range block.Ino(reach) {
			if key, ok := c.keys[ino+step*(distance+1)]; ok && key.Dir == dir {
				found := c.dirs[dir].names[key.Name]
				views = append(views, proto.View{Entry: found.entry, Holders: found.holders})
			}
		}
	}
	return views
}

// resolve turns a key from catalog.Self into the entry's name, if that is cached.
func (c *cache) resolve(key catalog.Key) (catalog.Key, bool) {
	if key.IsSelf() {
		named, ok := c.keys[key.Dir]
		return named, ok
	}
	return key, true
}

// worthListing reports whether the misses in a directory have cost as much as
// listing it would, and if so starts counting again.
func (c *cache) worthListing(dir block.Ino) bool {
	const maxEntries = maxCacheWeight / 1024
	c.mu.Lock()
	defer c.mu.Unlock()
	self, ok := c.keys[dir]
	if !ok || bootclock.Now().After(c.until) {
		return false
	}
	children := int(c.dirs[self.Dir].names[self.Name].entry.Children)
	d := c.dirs[dir]
	if d == nil {
		return children <= entriesPerCall
	}
	if d.unknown != nil || children > maxEntries || d.misses*entriesPerCall < children {
		return false
	}
	d.misses = 0
	return true
}

// list returns a directory's entries if it has been listed, along with the few
// names that have been revoked since, and must be looked up.
func (c *cache) list(dir block.Ino) (entries []*catalog.Entry, unknown []string, ok bool) {
	const maxUnknown = 8
	c.mu.Lock()
	defer c.mu.Unlock()
	d := c.dirs[dir]
	if d == nil || d.unknown == nil || len(d.unknown) > maxUnknown || bootclock.Now().After(c.until) {
		return nil, nil, false
	}
	d.unused, c.unused = 0, 0
	for _, found := range d.names {
		entries = append(entries, found.entry)
	}
	for name := range d.unknown {
		unknown = append(unknown, name)
	}
	return entries, unknown, true
}

func (c *cache) isListed(dir block.Ino) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.dirs[dir] != nil && c.dirs[dir].unknown != nil
}

// leasedUntil returns the end of the lease on Go's clock, or the zero time if that
// has passed. It needs c.mu.
func (c *cache) leasedUntil() time.Time {
	now := time.Now() // first, so that a delay in between shortens the lease
	if left := c.until.Sub(bootclock.Now()); left > 0 {
		return now.Add(left)
	}
	return time.Time{}
}

func (c *cache) renew(until bootclock.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.until = until
	c.mirror.noteLease(until)
}

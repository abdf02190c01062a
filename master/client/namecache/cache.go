// Package namecache owns what a node knows of the catalog under its lease: entries,
// names that do not exist, and whole listings.
//
// The cache makes no calls. Its owner wraps each call to the leader in a Fill, passes
// on the leader's revocations and lease renewals, and tells the kernel of the
// Invalidations.
//
// Invariants:
//   - While the lease lasts, Get and List are as good as asking the leader, but for the
//     times of a busy directory. Once it has ended, they know nothing.
//   - A reply is not cached if a revocation, or a change by this node, may have
//     overtaken it.
//   - A directory's entry shows every change to its names by a Fill that has finished.
//   - Every entry that leaves the cache is in the next Invalidations.
//
// Cache.mu is the only lock. Each exported method takes it, and the others need it.
package namecache

import (
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

const (
	// maxWeight bounds the cache, in the units of catalog.Entry.Weight.
	maxWeight = 96 << 20
	// nameWeight is the weight of a directory, and of a name with no entry.
	nameWeight = 64
	// entriesPerLookup is how many entries a listing fetches in the time of one lookup.
	entriesPerLookup = 64
)

// Cache is safe for concurrent use.
type Cache struct {
	mu      sync.Mutex
	lease   lease
	dirs    map[block.Ino]*directory
	keys    keyIndex
	weight  int
	fills   map[*Fill]struct{} // the calls under way
	pending Invalidations
	// idleRevocations counts the revocations since any directory was last read.
	idleRevocations int
	// dropped has directories that have left the cache, and that the leader has not been told of.
	dropped map[block.Ino]struct{}
}

// directory is what is cached of one directory.
type directory struct {
	names map[string]item
	// unknown is nil until the directory has been listed. From then on it has the names
	// that must be looked up, and a name that is in neither map does not exist.
	unknown map[string]struct{}

	misses            misses
	idleRevocations   int // of cached names, since it was last read
	wastedRevocations int // of names that were not cached, since it was last listed
}

// item is what is at one name.
type item struct {
	entry   *catalog.Entry // nil if the name does not exist
	holders []block.NodeID

	// The other fields are for directories.
	order     uint64    // see proto.NameInfo
	busySince time.Time // when the entry came, if it is leased without its times
}

func (i item) isBusy() bool { return !i.busySince.IsZero() }

// view shows the present as the times of a busy directory. They move on from the entry's
// own even if this node's clock is behind the leader's.
func (i item) view(until time.Time) proto.View {
	view := proto.View{Entry: i.entry, Holders: i.holders, Until: until, Busy: i.isBusy()}
	if view.Busy {
		now := time.Now()
		view.Entry = new(*i.entry)
		view.Ctime = max(now.UnixNano(), view.Ctime+int64(now.Sub(i.busySince))+1)
		view.Mtime = view.Ctime
	}
	return view
}

func (i item) weight() int {
	if i.entry == nil {
		return nameWeight
	}
	return i.entry.Weight()
}

func (d *directory) isListed() bool { return d.unknown != nil }

func (d *directory) find(name string) (found item, known bool) {
	if found, known = d.names[name]; known || !d.isListed() {
		return found, known
	}
	_, unknown := d.unknown[name]
	return found, !unknown
}

// New returns an empty cache with no lease.
func New() *Cache {
	return &Cache{
		dirs: map[block.Ino]*directory{}, keys: newKeyIndex(),
		fills: map[*Fill]struct{}{}, dropped: map[block.Ino]struct{}{},
	}
}

// Get returns what is at a key, if that is known. A name that is known not to exist
// has a View with no Entry.
func (c *Cache) Get(key catalog.Key) (view proto.View, known bool) {
	found, until, known := c.get(key)
	return found.view(until), known
}

// GetFresh is Get, but knows a busy directory only for proto.BusyFor. Its caller then asks
// the leader, and so gets the real times soon after the directory has calmed down.
func (c *Cache) GetFresh(key catalog.Key) (view proto.View, known bool) {
	found, until, known := c.get(key)
	if found.isBusy() && time.Since(found.busySince) >= proto.BusyFor {
		return proto.View{}, false
	}
	return found.view(until), known
}

func (c *Cache) get(key catalog.Key) (found item, until time.Time, known bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key, ok := c.nameOf(key)
	d := c.dirs[key.Dir]
	until = c.lease.deadline()
	if !ok || d == nil || until.IsZero() {
		return item{}, time.Time{}, false
	}
	d.idleRevocations, c.idleRevocations = 0, 0
	found, known = d.find(key.Name)
	return found, until, known
}

// List returns a directory's entries, in no order, if it has been listed. The caller
// must look up the unknown names, which have been revoked since. If there are many
// of those, List fails, because a new listing is cheaper.
func (c *Cache) List(dir block.Ino) (entries []*catalog.Entry, unknown []string, ok bool) {
	const maxUnknown = 8
	c.mu.Lock()
	defer c.mu.Unlock()
	d := c.dirs[dir]
	if d == nil || !d.isListed() || len(d.unknown) > maxUnknown || c.lease.hasEnded() {
		return nil, nil, false
	}
	d.idleRevocations, d.wastedRevocations, c.idleRevocations = 0, 0, 0
	for _, found := range d.names {
		entries = append(entries, found.entry)
	}
	for name := range d.unknown {
		unknown = append(unknown, name)
	}
	return entries, unknown, true
}

// IsListed reports whether the cache has a listing of a directory.
func (c *Cache) IsListed(dir block.Ino) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.dirs[dir] != nil && c.dirs[dir].isListed()
}

// Entries returns the cached entries of a directory, in no order, and with no lease.
func (c *Cache) Entries(dir block.Ino) []proto.View {
	c.mu.Lock()
	defer c.mu.Unlock()
	d := c.dirs[dir]
	if d == nil {
		return nil
	}
	views := make([]proto.View, 0, len(d.names))
	for _, found := range d.names {
		if found.entry != nil {
			views = append(views, proto.View{Entry: found.entry, Holders: found.holders})
		}
	}
	return views
}

// itemOf returns the cached entry with an inode number, or the zero item.
func (c *Cache) itemOf(ino block.Ino) item {
	if key, ok := c.keys.any(ino); ok {
		return c.dirs[key.Dir].names[key.Name]
	}
	return item{}
}

// nameOf turns a key from catalog.Self into one of the inode's cached names, if it
// has any. It returns any other key as it is.
func (c *Cache) nameOf(key catalog.Key) (_ catalog.Key, ok bool) {
	if key.IsSelf() {
		return c.keys.any(key.Dir)
	}
	return key, true
}

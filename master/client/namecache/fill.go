package namecache

import (
	"math"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// maxStaleKeys bounds the keys that one Fill remembers. Past it, all keys count as stale.
const maxStaleKeys = 4096

// Fill is a call under way whose reply may go into the cache.
//
// Replies and revocations travel on different connections, so a revocation can overtake
// a reply. So can a change by this node, which the leader does not revoke from it. A
// Fill collects the keys of both, and the reply is not cached for those keys.
//
// A change to a name also changes the entry of its directory, its parent, which every
// other use of that directory needs. So a parent stays cached until the reply brings its
// next state. Such replies can overtake each other too, and their Order tells.
type Fill struct {
	changes []catalog.Key // the keys that this call changes, but for the parents
	parents []block.Ino
	// stale has the keys that may have changed since it began, each with the lowest Order
	// that is sure to show the change.
	stale    map[catalog.Key]uint64
	allStale bool // any key may have changed
}

// anyOrder marks a key that is stale in every reply.
const anyOrder = math.MaxUint64

func newFill(keys []catalog.Key) *Fill {
	f := new(Fill)
	for _, key := range keys {
		if key.IsSelf() && slices.ContainsFunc(keys, func(name catalog.Key) bool { return name.Dir == key.Dir && !name.IsSelf() }) {
			f.parents = append(f.parents, key.Dir)
		} else {
			f.changes = append(f.changes, key)
		}
	}
	return f
}

// HasParents reports whether Finish will take any directory's entry out of the cache.
func (f *Fill) HasParents() bool { return len(f.parents) > 0 }

func (f *Fill) markStale(key catalog.Key, before uint64) {
	f.allStale = f.allStale || len(f.stale) == maxStaleKeys
	if f.allStale {
		return
	}
	if f.stale == nil {
		f.stale = map[catalog.Key]uint64{}
	}
	f.stale[key] = max(f.stale[key], before)
}

func (f *Fill) isStale(key catalog.Key) bool { return f.stale[key] != 0 || f.allStale }

func (f *Fill) mayCache(name proto.NameInfo) bool {
	return name.Leased && !f.isStale(name.Key) && !f.isStale(catalog.Everything(name.Key.Dir)) &&
		(name.Entry == nil || name.Order >= f.stale[catalog.Self(name.Entry.Ino)])
}

// Begin starts a Fill, before its call is sent, and forgets the keys that the call
// will change, but for the parents. The caller must end the Fill with Finish or FinishListing.
func (c *Cache) Begin(changes []catalog.Key) *Fill {
	f := newFill(changes)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range f.changes {
		c.invalidate(key)
	}
	for other := range c.fills {
		for _, key := range other.changes {
			f.markStale(key, anyOrder)
		}
	}
	c.fills[f] = struct{}{}
	return f
}

// Finish caches those names of a reply that are safe to cache, and returns a view of
// the first, cached or not. A call that failed has no names.
func (c *Cache) Finish(f *Fill, names []proto.NameInfo) (first proto.View) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.fills, f)
	for _, dir := range f.parents {
		c.forgetParent(dir, names)
	}
	for i, name := range names {
		cached := f.mayCache(name) && c.add(name)
		if name.NewDir {
			c.addListing(f, name.Entry.Ino, proto.NamesReply{})
		}
		if i == 0 {
			first = proto.View{Entry: name.Entry, Holders: name.Holders, Busy: name.Busy}
			if cached {
				first.Until = c.lease.deadline()
			}
		}
	}
	return first
}

// forgetParent follows a change to a directory's names. It forgets each state of the
// directory's entry, cached or on its way, that is older than the one in the change's reply.
func (c *Cache) forgetParent(dir block.Ino, reply []proto.NameInfo) {
	order := uint64(anyOrder)
	for _, name := range reply {
		if name.Entry != nil && name.Entry.Ino == dir && name.Order != 0 {
			order = name.Order
		}
	}
	for f := range c.fills {
		f.markStale(catalog.Self(dir), order)
	}
	if c.itemOf(dir).order < order {
		c.forget(catalog.Self(dir))
	}
}

// FinishListing caches a whole directory. Names that may have changed during the call
// become unknown. Every other name that the listing lacks is known not to exist.
func (c *Cache) FinishListing(f *Fill, dir block.Ino, listing proto.NamesReply) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.fills, f)
	c.addListing(f, dir, listing)
}

func (c *Cache) addListing(f *Fill, dir block.Ino, listing proto.NamesReply) {
	if f.isStale(catalog.Everything(dir)) {
		return
	}
	d := c.ensureDir(dir)
	if len(d.names) == 0 {
		d.names = make(map[string]item, len(listing.Names))
	}
	unknown := map[string]struct{}{}
	markUnknown := func(name string) {
		if _, known := d.find(name); !known {
			unknown[name] = struct{}{}
		}
	}
	for _, name := range listing.Names {
		if f.mayCache(name) {
			c.add(name)
		} else {
			markUnknown(name.Key.Name)
		}
	}
	for _, name := range listing.Changing {
		markUnknown(name)
	}
	for key := range f.stale {
		if key.Dir == dir && !key.IsSelf() {
			markUnknown(key.Name)
		}
	}
	c.removeAbsent(d) // a listed directory needs no record of them
	c.weight += (len(unknown) - len(d.unknown)) * nameWeight
	d.unknown, d.wastedRevocations = unknown, 0
}

func (c *Cache) ensureDir(dir block.Ino) *directory {
	if c.dirs[dir] == nil {
		c.dirs[dir] = &directory{names: map[string]item{}}
		c.weight += nameWeight
		delete(c.dropped, dir)
	}
	return c.dirs[dir]
}

// add caches a name, and reports whether the cache now has it as the reply does.
func (c *Cache) add(info proto.NameInfo) bool {
	d, name := c.ensureDir(info.Key.Dir), info.Key.Name
	added := item{entry: info.Entry, holders: info.Holders, order: info.Order}
	if info.Busy {
		added.busySince = time.Now()
	}
	if old, known := d.find(name); known {
		// It has not been revoked, so only a directory's entry can have changed. The kernel
		// has no attributes of a busy one to be told of.
		if old.isBusy() && old.order < added.order {
			d.names[name] = added
			c.weight += added.weight() - old.weight()
		}
		return d.names[name].order == added.order
	}
	if d.isListed() {
		delete(d.unknown, name)
		c.weight -= nameWeight
		if info.Entry == nil {
			return true
		}
	}
	d.names[name] = added
	c.weight += added.weight()
	if info.Entry != nil {
		c.keys.add(info.Entry.Ino, info.Key)
	}
	return true
}

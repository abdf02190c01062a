package namecache

import (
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
type Fill struct {
	changes  []catalog.Key            // the keys that this call changes
	stale    map[catalog.Key]struct{} // the keys that may have changed since it began
	allStale bool                     // any key may have
}

func (f *Fill) markStale(key catalog.Key) {
	f.allStale = f.allStale || len(f.stale) == maxStaleKeys
	if f.allStale {
		return
	}
	if f.stale == nil {
		f.stale = map[catalog.Key]struct{}{}
	}
	f.stale[key] = struct{}{}
}

func (f *Fill) isStale(key catalog.Key) bool {
	_, stale := f.stale[key]
	return stale || f.allStale
}

func (f *Fill) mayCache(name proto.NameInfo) bool {
	return name.Leased && !f.isStale(name.Key) && !f.isStale(catalog.Everything(name.Key.Dir)) &&
		(name.Entry == nil || !f.isStale(catalog.Self(name.Entry.Ino)))
}

// Begin starts a Fill, before its call is sent, and forgets the keys that the call
// will change. The caller must end the Fill with Finish or FinishListing.
func (c *Cache) Begin(changes []catalog.Key) *Fill {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range changes {
		c.invalidate(key)
	}
	f := &Fill{changes: changes}
	for other := range c.fills {
		for _, key := range other.changes {
			f.markStale(key)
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
	for i, name := range names {
		if i == 0 {
			first = proto.View{Entry: name.Entry, Holders: name.Holders}
		}
		if f.mayCache(name) {
			c.add(name)
			if i == 0 {
				first.Until = c.lease.deadline()
			}
		}
	}
	return first
}

// FinishListing caches a whole directory. Names that may have changed during the call
// become unknown. Every other name that the listing lacks is known not to exist.
func (c *Cache) FinishListing(f *Fill, dir block.Ino, listing proto.NamesReply) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.fills, f)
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
	for name, found := range d.names {
		if found.entry == nil { // a listed directory needs no record of a name that does not exist
			c.remove(d, name)
		}
	}
	c.weight += (len(unknown) - len(d.unknown)) * nameWeight
	d.unknown = unknown
}

func (c *Cache) ensureDir(dir block.Ino) *directory {
	if c.dirs[dir] == nil {
		c.dirs[dir] = &directory{names: map[string]item{}}
		c.weight += nameWeight
	}
	return c.dirs[dir]
}

func (c *Cache) add(info proto.NameInfo) {
	d, name := c.ensureDir(info.Key.Dir), info.Key.Name
	if _, known := d.find(name); known {
		return // it has not been revoked, so it has not changed
	}
	if d.isListed() {
		delete(d.unknown, name)
		c.weight -= nameWeight
		if info.Entry == nil {
			return
		}
	}
	added := item{info.Entry, info.Holders}
	d.names[name] = added
	c.weight += added.weight()
	if info.Entry != nil {
		c.keys[info.Entry.Ino] = info.Key
	}
}

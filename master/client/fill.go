package client

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// maxSpoiled bounds the keys that one fill remembers. Past it, the fill is ruined.
const maxSpoiled = 4096

// fill is a call under way whose answer may go into the cache. Answers and
// revocations travel on different connections, so a revocation can overtake an
// answer, and must then spoil it. So must the node's own changes, which the master
// does not revoke from it.
type fill struct {
	changes []catalog.Key            // that the call itself makes
	spoiled map[catalog.Key]struct{} // may have changed since it began
	ruined  bool                     // anything may have
}

func (f *fill) spoil(key catalog.Key) {
	f.ruined = f.ruined || len(f.spoiled) == maxSpoiled
	if f.ruined {
		return
	}
	if f.spoiled == nil {
		f.spoiled = map[catalog.Key]struct{}{}
	}
	f.spoiled[key] = struct{}{}
}

func (f *fill) isSpoiled(key catalog.Key) bool {
	_, spoiled := f.spoiled[key]
	return spoiled || f.ruined
}

func (f *fill) trusts(said proto.NameInfo) bool {
	return said.Leased && !f.isSpoiled(said.Key) && !f.isSpoiled(catalog.Everything(said.Key.Dir)) &&
		(said.Entry == nil || !f.isSpoiled(catalog.Self(said.Entry.Ino)))
}

func (c *cache) spoil(key catalog.Key) {
	for f := range c.fills {
		f.spoil(key)
	}
}

// begin starts a fill, before a call is sent. The keys are those that the call
// will change, if any.
func (c *cache) begin(changes []catalog.Key) *fill {
	if len(changes) > 0 {
		defer c.mirror.flush()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range changes {
		c.invalidate(key)
	}
	f := &fill{changes: changes}
	for other := range c.fills {
		for _, key := range other.changes {
			f.spoil(key)
		}
	}
	c.fills[f] = struct{}{}
	return f
}

// finish caches what it can of an answer, and returns a view of its first fact.
func (c *cache) finish(f *fill, facts []proto.NameInfo) proto.View {
	defer c.enforceLimit()
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.fills, f)
	var first proto.View
	for i, said := range facts {
		if i == 0 {
			first = proto.View{Entry: said.Entry, Holders: said.Holders}
		}
		if f.trusts(said) {
			c.add(said)
			if i == 0 {
				first.Until = c.leasedUntil()
			}
		}
	}
	return first
}

// finishListing caches a whole directory. Names that may have changed meanwhile
// are marked unknown, and all others that it lacks are known to be absent.
func (c *cache) finishListing(f *fill, dir block.Ino, listed proto.NamesReply) {
	defer c.enforceLimit()
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.fills, f)
	if f.isSpoiled(catalog.Everything(dir)) {
		return
	}
	d := c.dir(dir)
	if len(d.names) == 0 {
		d.names = make(map[string]cached, len(listed.Names))
	}
	unknown := map[string]struct{}{}
	doubt := func(name string) {
		if _, known := d.find(name); !known {
			unknown[name] = struct{}{}
		}
	}
	for _, said := range listed.Names {
		if f.trusts(said) {
			c.add(said)
		} else {
			doubt(said.Key.Name)
		}
	}
	for _, name := range listed.Changing {
		doubt(name)
	}
	for key := range f.spoiled {
		if key.Dir == dir && !key.IsSelf() {
			doubt(key.Name)
		}
	}
	for name, found := range d.names {
		if found.entry == nil {
			c.remove(d, name)
		}
	}
	c.weight += (len(unknown) - len(d.unknown)) * absentWeight
	d.unknown = unknown
}

// enforceLimit keeps the cache within its bound.
func (c *cache) enforceLimit() {
	c.mu.Lock()
	dropped := c.shrinkTo(maxCacheWeight)
	c.mu.Unlock()
	if len(dropped) > 0 {
		c.mirror.flush()
	}
}

func (c *cache) dir(dir block.Ino) *dirCache {
	if c.dirs[dir] == nil {
		c.dirs[dir] = &dirCache{names: map[string]cached{}}
		c.weight += absentWeight
	}
	return c.dirs[dir]
}

func (c *cache) add(said proto.NameInfo) {
	d, name := c.dir(said.Key.Dir), said.Key.Name
	if _, known := d.find(name); known {
		return // it has not been revoked, so it has not changed
	}
	if d.unknown != nil {
		delete(d.unknown, name)
		c.weight -= absentWeight
		if said.Entry == nil {
			return
		}
	}
	d.names[name] = cached{said.Entry, said.Holders}
	c.weight += d.names[name].weight()
	if said.Entry != nil {
		c.keys[said.Entry.Ino] = said.Key
	}
}

package client

import (
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/bootclock"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// revoke answers a revocation. The cache forgets first, so that the mirror cannot
// be filled from it again. A directory counts as released only once the mirror has
// none of its names either.
func (c *Client) revoke(req proto.RevokeRequest) (proto.RevokeReply, error) {
	if req.Node != c.cfg.Self.ID {
		return proto.RevokeReply{}, block.ErrRefused
	}
	released, emptied := c.cache.revoke(req.Names), make(chan []block.Ino, 1)
	err := c.mirror().try(proto.LeaseTerm, func(mirror KernelCache) {
		for _, name := range req.Names {
			if !name.AttributesOnly {
				mirror.ForgetName(name.Key)
			}
		}
		for _, dir := range released {
			mirror.Shed(dir)
		}
		emptied <- slices.DeleteFunc(released, func(dir block.Ino) bool { return time.Until(mirror.NamesUntil(dir)) > 0 })
	})
	if err != nil {
		return proto.RevokeReply{}, err // the master waits out the lease instead
	}
	return proto.RevokeReply{Released: <-emptied}, nil
}

// revoke forgets some names, and returns the directories it no longer caches.
func (c *cache) revoke(names []proto.RevokedName) (released []block.Ino) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range names {
		key := name.Key
		c.invalidate(key)
		if d := c.dirs[key.Dir]; d != nil && d.unused < min(1+len(d.names)/entriesPerCall, releaseAfter) {
			d.unused++
		} else if !slices.Contains(released, key.Dir) {
			c.dropDir(key.Dir)
			released = append(released, key.Dir)
		}
	}
	if c.unused++; c.unused > idleAfter {
		released = append(released, c.shrinkTo(c.weight-releaseWeight)...)
	}
	c.mirror.noteRevoked()
	return released
}

// reset forgets everything. The mirror hears of that before the node registers again.
func (c *cache) reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.until = bootclock.Time{}
	for dir := range c.dirs {
		c.dropDir(dir)
	}
	for f := range c.fills {
		f.ruined = true
	}
	c.mirror.noteRevoked()
}

// invalidate forgets a key, and spoils it for the calls under way.
func (c *cache) invalidate(key catalog.Key) {
	if key.IsEverything() {
		c.dropDir(key.Dir)
		return
	}
	c.spoil(key)
	key, ok := c.resolve(key)
	d := c.dirs[key.Dir]
	if !ok || d == nil {
		return
	}
	c.remove(d, key.Name)
	if _, already := d.unknown[key.Name]; d.unknown != nil && !already {
		d.unknown[key.Name] = struct{}{}
		c.weight += absentWeight
	}
}

func (c *cache) remove(d *dirCache, name string) {
	old, ok := d.names[name]
	if !ok {
		return
	}
	delete(d.names, name)
	c.weight -= old.weight()
	if old.entry != nil {
		delete(c.keys, old.entry.Ino)
		c.mirror.noteForgotten(old.entry.Ino)
	}
}

func (c *cache) dropDir(dir block.Ino) {
	c.spoil(catalog.Everything(dir))
	if d := c.dirs[dir]; d != nil {
		for name := range d.names {
			c.remove(d, name)
		}
		c.weight -= (len(d.unknown) + 1) * absentWeight
		delete(c.dirs, dir)
	}
}

// shrinkTo drops directories at random until the cache is within a weight.
func (c *cache) shrinkTo(weight int) (dropped []block.Ino) {
	if c.weight <= weight {
		return nil
	}
	for dir := range c.dirs {
		c.dropDir(dir)
		if dropped = append(dropped, dir); c.weight <= weight {
			break
		}
	}
	return dropped
}

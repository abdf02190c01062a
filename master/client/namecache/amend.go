package namecache

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// Amend puts an entry in place of what is cached at its name, for a change that this node has
// deferred. It fails unless that is still old, which is nil for a name that is known to be absent.
func (c *Cache) Amend(old, amended *catalog.Entry) (view proto.View, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := amended.Key()
	d, until := c.dirs[key.Dir], c.lease.deadline()
	if d == nil || until.IsZero() {
		return view, false
	}
	if found, known := d.find(key.Name); !known || found.entry != old {
		return view, false
	}
	c.invalidate(key)
	c.add(proto.NameInfo{Key: key, Entry: amended})
	return proto.View{Entry: amended, Until: until}, true
}

// Touch gives a directory the times of a create that this node has deferred. A busy one
// shows the present anyway.
func (c *Cache) Touch(dir block.Ino, now int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	found := c.itemOf(dir)
	if found.entry == nil || found.isBusy() {
		return
	}
	found.entry = new(*found.entry)
	found.entry.Mtime, found.entry.Ctime = now, now
	c.dirs[found.entry.Parent].names[found.entry.Name] = found
	c.pending.Entries = append(c.pending.Entries, dir)
}

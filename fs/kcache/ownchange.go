package kcache

import (
	"github.com/blockfs/blockfs/fs/inodes"
	"github.com/blockfs/blockfs/fs/proc"
)

// OwnChange is a request, under way, by which this kernel makes or removes a name.
//
// When such a request succeeds, the kernel itself invalidates the attributes that it has
// changed, of the directory and of a removed file. A notification would invalidate all of
// them, and the kernel would then ask for the directory's mode again before the next name.
// So the notification is deferred. It is sent if the request fails, or if a revocation
// comes before the kernel has asked for the attributes again.
type OwnChange struct {
	cache     *Cache
	dir, file uint64 // the inodes whose notifications may be deferred, or 0
}

// BeginCreate comes before a thread's request makes a name in a directory.
func (c *Cache) BeginCreate(dir *inodes.View, thread proc.Thread) OwnChange {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.beginChange(dir, thread)
}

// BeginRemove comes before a thread's request removes a name from a directory.
func (c *Cache) BeginRemove(dir *inodes.View, name string, thread proc.Thread) OwnChange {
	c.mu.Lock()
	defer c.mu.Unlock()
	change := c.beginChange(dir, thread)
	if in := c.nameAt(dir.Child(name)).inode; in != nil {
		if file := c.inodes.View(in); file.FileInodes == 1 && !file.Binding.IsOpen() {
			change.file = in.ID
			c.setChanging(in.ID, true)
		}
	}
	return change
}

// BeginClose comes before the close of a file that may have been made without asking the master.
// The close then sends that change, and the node loses the directory's entry once more. If the
// kernel has not asked for the attributes since it last invalidated them, it need not be told.
func (c *Cache) BeginClose(dirID uint64) OwnChange {
	c.mu.Lock()
	defer c.mu.Unlock()
	change := OwnChange{cache: c}
	if _, deferred := c.deferred[dirID]; deferred && c.inodes.Get(dirID).FileInodes == 1 {
		change.dir = dirID
		c.setChanging(dirID, true)
	}
	return change
}

// beginChange needs c.mu.
func (c *Cache) beginChange(dir *inodes.View, thread proc.Thread) OwnChange {
	change := OwnChange{cache: c}
	// If another thread has asked for the directory's attributes, its reply could still be on
	// the way, and the kernel would believe it. It would not for a file that it has removed.
	if id := dir.Inode.ID; thread != severalThreads && c.attrs[id].reader == thread && dir.FileInodes == 1 {
		change.dir = id
		c.setChanging(id, true)
	}
	return change
}

// setChanging needs c.mu.
func (c *Cache) setChanging(id uint64, changing bool) {
	if attr, cached := c.attrs[id]; cached {
		attr.changing = changing
		c.attrs[id] = attr
	}
}

// End takes the request's result.
func (o OwnChange) End(failure error) {
	c := o.cache
	var plan []invalidation
	c.mu.Lock()
	for _, id := range [...]uint64{o.dir, o.file} {
		c.setChanging(id, false)
		if _, deferred := c.deferred[id]; deferred && failure != nil {
			plan = c.planInvalidation(plan, id)
		}
	}
	c.mu.Unlock()
	c.invalidateAttrs(plan)
}

// Revoked follows each revocation by the master, and sends the notifications that were deferred.
func (c *Cache) Revoked() {
	var plan []invalidation
	c.mu.Lock()
	for id := range c.deferred {
		plan = c.planInvalidation(plan, id)
	}
	c.mu.Unlock()
	c.invalidateAttrs(plan)
}

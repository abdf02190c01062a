package kcache

import (
	"runtime"
	"slices"
	"time"

	"github.com/blockfs/blockfs/fs/inodes"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// To invalidate a name, the kernel needs its directory's lock. A request can hold that lock
// while it waits for another node, which is stuck in the same way. So a name is cached only
// briefly, the wait for its invalidation ends when it would have expired anyway, and a
// directory where invalidation is slow has no names cached for a while.
const (
	slowInvalidation = 20 * time.Millisecond // for each name
	contendedFor     = time.Minute
)

// scanBudget is how many names are looked at before Cache.mu is let go for a moment.
const scanBudget = 1024

// ForgetName returns once the kernel no longer has a name that is about to change or, for
// catalog.Everything, the name of any regular file in the directory.
func (c *Cache) ForgetName(key catalog.Key) {
	if !key.IsEverything() {
		c.invalidateNames(c.cachedDentries(key, 0))
		return
	}
	var names []inodes.Dentry
	for _, d := range c.inodesOfDir(key.Dir) {
		c.scan(d, func(at inodes.Dentry, name cachedName) {
			if name.isFile {
				names = append(names, at)
			}
		})
	}
	c.invalidateNames(names)
}

// InvalidateName returns once the kernel no longer has one dentry.
func (c *Cache) InvalidateName(at inodes.Dentry) { c.invalidateNames([]inodes.Dentry{at}) }

// InvalidateOtherNames comes before a file is written through an inode. The file's other names
// lead to other inodes, whose size and times the kernel would not know to be out of date.
func (c *Cache) InvalidateOtherNames(in *inodes.Inode) { c.invalidateNames(c.inodes.OtherDentries(in)) }

// NameChanged follows a rename or removal that this kernel has made at a dentry. The kernel
// updates that dentry itself, but not the same name in the directory's other inodes.
func (c *Cache) NameChanged(at inodes.Dentry) { c.invalidateNames(c.cachedDentries(at.Key, at.DirID)) }

// cachedDentries returns a name in each inode of its directory that has it, but for one.
func (c *Cache) cachedDentries(key catalog.Key, exceptDirID uint64) (names []inodes.Dentry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, d := range c.dirs[key.Dir] {
		if d.id != exceptDirID && !d.names[key.Name].until.IsZero() {
			names = append(names, inodes.Dentry{DirID: d.id, Key: key})
		}
	}
	return names
}

func (c *Cache) inodesOfDir(dir block.Ino) []*directory {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.dirs[dir])
}

// scan visits, with c.mu held, the names in a directory that have not expired. It may miss
// those that are granted while it runs.
func (c *Cache) scan(d *directory, visit func(inodes.Dentry, cachedName)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now, seen := time.Now(), 0
	if !d.until.After(now) {
		return
	}
	for text, name := range d.names {
		if name.until.After(now) {
			visit(inodes.Dentry{DirID: d.id, Key: catalog.Key{Dir: d.ino, Name: text}}, name)
		}
		if seen++; seen%scanBudget == 0 {
			c.mu.Unlock()
			runtime.Gosched()
			c.mu.Lock()
		}
	}
}

// invalidateNames returns once the kernel has dropped some names, or they have expired.
func (c *Cache) invalidateNames(candidates []inodes.Dentry) {
	if len(candidates) == 0 {
		return
	}
	began := time.Now()
	names, until, lastGrant := c.unexpired(candidates, began)
	if len(names) == 0 {
		return
	}
	notified := make(chan struct{})
	go func() {
		defer close(notified)
		for _, at := range names {
			c.kernel.InvalidateName(at.DirID, at.Name)
		}
	}()
	select {
	case <-notified:
	case <-time.After(until.Sub(began)):
	}
	c.noteInvalidated(names, lastGrant, time.Since(began))
}

// unexpired returns those of some names that the kernel may still have, when the last of
// them expires, and the number of the latest reply.
func (c *Cache) unexpired(candidates []inodes.Dentry, now time.Time) (names []inodes.Dentry, until time.Time, lastGrant uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, at := range candidates {
		if name := c.nameAt(at); name.until.After(now) {
			names, until = append(names, at), later(until, name.until)
		}
	}
	return names, until, c.lastGrant
}

func (c *Cache) noteInvalidated(names []inodes.Dentry, lastGrant uint64, took time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, at := range names {
		// A later reply may have given the kernel the name again.
		if name := c.nameAt(at); name.inode != nil && name.grant <= lastGrant {
			name.until = time.Time{}
			c.dirOf(at).names[at.Name] = name
		}
	}
	if d := c.dirOf(names[0]); d != nil && took > slowInvalidation*time.Duration(len(names)) {
		d.contendedUntil = time.Now().Add(contendedFor)
	}
}

package kcache

import (
	"time"

	"github.com/blockfs/blockfs/fs/inodes"
	"github.com/blockfs/blockfs/internal/block"
)

// releaseState is the progress of ReleaseDir in one inode of a directory.
type releaseState struct {
	running bool
	// granted is the latest expiry of the names that have been granted since the last run began.
	granted time.Time
	// remaining is the directory's latest expiry when the last run ended. Another run
	// gains nothing until a name has been granted for longer.
	remaining time.Time
}

// maxNamesIn bounds what NamesIn returns.
const maxNamesIn = 256

// NamesIn returns the names that the kernel may have in a directory. It fails if there are
// many, or if ReleaseDir is still invalidating them.
func (c *Cache) NamesIn(dir block.Ino) (names []string, ok bool) {
	for _, d := range c.inodesOfDir(dir) {
		c.mu.Lock()
		running := d.release.running
		c.mu.Unlock()
		if running {
			return nil, false
		}
		c.scan(d, func(at inodes.Dentry, _ cachedName) { names = append(names, at.Name) })
	}
	if len(names) > maxNamesIn {
		return nil, false
	}
	return names, true
}

// ReleaseDir starts to invalidate the names in a directory whose lease the node wants to give
// up, and does not wait. It spares subdirectories and open files, since processes can
// still ask the kernel for their paths.
func (c *Cache) ReleaseDir(dir block.Ino) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, d := range c.dirs[dir] {
		if !d.release.running && d.until.After(later(d.release.remaining, time.Now())) {
			d.release.running, d.release.granted = true, time.Time{}
			go c.release(d) // the kernel may well have the directory locked
		}
	}
}

func (c *Cache) release(d *directory) {
	var names []inodes.Dentry
	c.scan(d, func(at inodes.Dentry, name cachedName) {
		if name.isFile && !c.inodes.View(name.inode).Binding.IsOpen() {
			names = append(names, at)
		}
	})
	c.invalidateNames(names)
	var until time.Time
	c.scan(d, func(_ inodes.Dentry, name cachedName) { until = later(until, name.until) })

	c.mu.Lock()
	defer c.mu.Unlock()
	d.until = later(until, d.release.granted) // the scan may have missed the newest names
	d.release.running, d.release.remaining = false, d.until
}

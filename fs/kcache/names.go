package kcache

import (
	"slices"
	"time"

	"github.com/blockfs/blockfs/fs/inodes"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// directory records the names that the kernel has been given in one inode of a directory.
type directory struct {
	id    uint64
	ino   block.Ino
	names map[string]cachedName

	until          time.Time // how long the kernel may have any of them
	contendedUntil time.Time // no name is to be cached before then: see invalidate.go
	release        releaseState
}

// cachedName records where the kernel was last told that a name leads.
type cachedName struct {
	inode  *inodes.Inode
	isFile bool
	grant  uint64    // the number of that reply
	until  time.Time // how long the kernel may use the name without asking again
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// NamesUntil returns how long the kernel may have names in a directory, or in proto.AnyDir.
func (c *Cache) NamesUntil(dir block.Ino) (until time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if dir == proto.AnyDir {
		return c.namesUntil
	}
	for _, d := range c.dirs[dir] {
		until = later(until, d.until)
	}
	return until
}

// Moved is a name that a rename has moved. It is zero if the kernel had not been given the name.
type Moved struct {
	To    inodes.Dentry
	File  block.Ino
	Until time.Time // how long the kernel may use the new name without asking
}

// Rename follows a rename that the kernel is about to make among its own dentries. A dentry
// keeps its timeout when it moves. The second result is for an exchange.
func (c *Cache) Rename(from, to inodes.Dentry, exchange bool) (moved [2]Moved) {
	c.mu.Lock()
	defer c.mu.Unlock()
	source, target := c.takeName(from), c.takeName(to)
	moved[0] = c.moveName(source, to)
	if exchange {
		moved[1] = c.moveName(target, from)
	}
	return moved
}

// The methods below need c.mu.

// dirOf returns the record of a dentry's directory, or nil.
func (c *Cache) dirOf(at inodes.Dentry) *directory {
	for _, d := range c.dirs[at.Dir] {
		if d.id == at.DirID {
			return d
		}
	}
	return nil
}

func (c *Cache) nameAt(at inodes.Dentry) cachedName {
	if d := c.dirOf(at); d != nil {
		return d.names[at.Name]
	}
	return cachedName{}
}

func (c *Cache) takeName(at inodes.Dentry) cachedName {
	name := c.nameAt(at)
	if name.inode != nil {
		delete(c.dirOf(at).names, at.Name)
	}
	return name
}

func (c *Cache) moveName(name cachedName, to inodes.Dentry) Moved {
	if name.inode == nil {
		return Moved{}
	}
	c.setName(to, name)
	return Moved{To: to, File: c.inodes.Move(name.inode, to), Until: name.until}
}

// grantName returns how long the kernel may cache the name that has led it to an inode. The
// name of an open file is not cached: it must lead to another inode as soon as the content changes.
func (c *Cache) grantName(in *inodes.View, lease Lease) time.Duration {
	name := cachedName{inode: in.Inode, isFile: in.LastAttr.IsFile()}
	now := time.Now()
	timeout := c.timeout(in, lease, now)
	if d := c.dirOf(in.At); in.FileIsOpen || d != nil && now.Before(d.contendedUntil) {
		timeout = 0
	}
	if timeout > 0 {
		name.until = now.Add(timeout + replyDelay)
	}
	c.setName(in.At, name)
	return timeout
}

func (c *Cache) setName(at inodes.Dentry, name cachedName) {
	d := c.dirOf(at)
	if d == nil {
		d = &directory{id: at.DirID, ino: at.Dir, names: map[string]cachedName{}}
		c.dirs[at.Dir] = append(c.dirs[at.Dir], d)
	}
	c.lastGrant++
	name.grant = c.lastGrant
	// Replies can overtake each other, so an earlier one's timeout may be the one that counts.
	name.until = later(name.until, d.names[at.Name].until)
	d.names[at.Name] = name
	d.until, d.release.granted = later(d.until, name.until), later(d.release.granted, name.until)
	c.namesUntil = later(c.namesUntil, name.until)
}

// dropNames ends the record of an inode's name and, for a directory, of the names in it.
func (c *Cache) dropNames(in *inodes.View) {
	if d := c.dirOf(in.At); d != nil && d.names[in.At.Name].inode == in.Inode {
		delete(d.names, in.At.Name)
	}
	if rest := slices.DeleteFunc(c.dirs[in.File], func(d *directory) bool { return d.id == in.Inode.ID }); len(rest) > 0 {
		c.dirs[in.File] = rest
	} else {
		delete(c.dirs, in.File)
	}
}

// Package faultfs is a filesystem in memory, for tests, on which any call can be
// made to fail and the power can be cut.
//
// It guarantees no more than POSIX does. A file's bytes and size are durable once it is synced, and
// a name once its directory is; a rename is atomic. Of the rest, a power cut keeps any part, in any
// order. As on Linux, a sync that fails leaves the pages readable, but never writes them.
//
// A process that maps a file of its own FUSE mount can deadlock, so the code under test must run in
// another process. Disk.mu is the only lock, and guards every inode.
package faultfs

import (
	"maps"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"
)

// Image is what is on a disk whose power is off. It never changes.
type Image struct{ root *inode }

// Empty returns the image of a new disk.
func Empty() Image { return Image{newInode(syscall.S_IFDIR | 0o755)} }

// Survival decides, for each thing that was not synced at a power cut, whether it reached the disk.
type Survival func() bool

// KeepNone is the Survival that loses all that was not synced.
func KeepNone() bool { return false }

// KeepAll is the Survival that loses nothing.
func KeepAll() bool { return true }

// KeepSome returns a Survival that keeps a random part. The size of that part also depends on the
// seed.
func KeepSome(seed uint64) Survival {
	random := rand.New(rand.NewPCG(seed, 0))
	share := 0.2 + 0.7*random.Float64()
	return func() bool { return random.Float64() < share }
}

// inode is a file or a directory, both as programs see it and as it is on the disk.
type inode struct {
	id       uint64 // 0 until the kernel has been told of it
	path     string // the name that it was last given
	mode     uint32
	links    uint32
	modified time.Time

	current, durable content
	dirty            map[int64]struct{} // pages
	dirtySince       time.Time

	entries        map[string]*inode
	durableEntries map[string]entry
}

// entry is what a change left at a name. Its child is nil if the change removed the name.
type entry struct {
	dir   *inode
	name  string
	child *inode
	when  uint64
}

// change is some entries that reach the disk together or not at all.
type change []entry

func newInode(mode uint32) *inode {
	return &inode{
		mode: mode, modified: time.Now(), current: newContent(), durable: newContent(), dirty: map[int64]struct{}{},
		entries: map[string]*inode{}, durableEntries: map[string]entry{},
	}
}

// applyTo records the entry in a directory's entries, unless they have a later one for its name.
func (e entry) applyTo(entries map[string]entry) {
	if entries[e.name].when <= e.when {
		entries[e.name] = e
	}
}

// flushed returns the file's durable content, with the unsynced changes that survive.
func (in *inode) flushed(survives Survival) content {
	c := in.durable.clone()
	for _, index := range slices.Sorted(maps.Keys(in.dirty)) {
		if survives() {
			c.pages[index] = in.current.pages[index]
		}
	}
	if c.size == in.current.size || survives() {
		c.size = in.current.size
	}
	c.resize(c.size)
	return c
}

// powerCut copies a tree as a power cut leaves it.
type powerCut struct {
	survives Survival
	reached  map[*inode][]entry // unsynced entries that reached the disk, by directory
	copies   map[*inode]*inode
}

func imageAfterCut(root *inode, unsynced []change, survives Survival) Image {
	p := powerCut{survives, map[*inode][]entry{}, map[*inode]*inode{}}
	for _, c := range unsynced {
		if survives() {
			for _, e := range c {
				p.reached[e.dir] = append(p.reached[e.dir], e)
			}
		}
	}
	return Image{p.copy(root)}
}

func (p powerCut) copy(old *inode) *inode {
	in := p.copies[old]
	if in != nil {
		in.links++
		return in
	}
	in = newInode(old.mode)
	p.copies[old] = in
	in.links, in.modified, in.durable = 1, old.modified, old.flushed(p.survives)
	in.current = in.durable.clone()
	entries := maps.Clone(old.durableEntries)
	for _, e := range p.reached[old] {
		e.applyTo(entries)
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if child := entries[name].child; child != nil {
			in.entries[name] = p.copy(child)
			in.durableEntries[name] = entry{dir: in, name: name, child: in.entries[name]}
		}
	}
	return in
}

package main

import (
	"os"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// forever is how long the kernel may cache a name or attributes, in seconds.
const forever = 1 << 20

// A nodeTable has every file and directory, by id. It forgets none, since it lasts only for one stage
// of the benchmark.
type nodeTable []*node

type node struct {
	attr      fuse.Attr
	twoCopies bool

	children map[string]*node
	listing  []string // the names of the children when a listing last began

	path    string           // of the backing file
	writing *os.File         // the backing file, from its creation to its release
	backing map[device]int32 // its id in each mount that has opened it
}

func newNodeTable() nodeTable {
	nodes := make(nodeTable, fuse.FUSE_ROOT_ID)
	nodes.add(fuse.S_IFDIR|0o755, fuse.Owner{})
	return nodes
}

func (t *nodeTable) add(mode uint32, owner fuse.Owner) *node {
	n, now := &node{attr: fuse.Attr{Ino: uint64(len(*t)), Mode: mode, Nlink: 1, Owner: owner}}, time.Now()
	n.attr.SetTimes(&now, &now, &now)
	if n.attr.IsDir() {
		n.children = map[string]*node{}
	}
	*t = append(*t, n)
	return n
}

// create adds a node to the directory that a request is about.
func (t *nodeTable) create(in *fuse.InHeader, name string, mode uint32, out *fuse.EntryOut) *node {
	dir := (*t)[in.NodeId]
	n := t.add(mode, in.Owner)
	dir.children[name], n.twoCopies = n, dir.twoCopies
	n.describe(out)
	return n
}

func (n *node) describe(out *fuse.EntryOut) {
	*out = fuse.EntryOut{NodeId: n.attr.Ino, EntryValid: forever, AttrValid: forever, Attr: n.attr}
}

// measure learns the size of a file that is being written, since passthrough hides the writes.
func (n *node) measure() {
	if n.writing != nil {
		n.attr.Size = uint64(must(n.writing.Stat()).Size())
	}
}

// discard removes the backing file, if there is one.
func (n *node) discard() {
	for d, id := range n.backing {
		d.unregister(id)
	}
	if n.path != "" {
		check(os.Remove(n.path))
	}
}

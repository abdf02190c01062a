package main

import (
	"os"
	"sync"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// forever is how long the kernel may cache a name or attributes, in seconds.
const forever = 1 << 20

// A namespace is every file and directory. It forgets none, since it lasts only for one stage of
// the benchmark. Its lock also guards the nodes.
type namespace struct {
	sync.Mutex
	nodes []*node // by id
}

type node struct {
	attr      fuse.Attr
	twoCopies bool

	children map[string]*node
	listing  []string // the names of the children when a listing last began

	path    string                 // of the backing file
	writing *os.File               // the backing file, from its creation to its release
	backing map[*fuse.Server]int32 // its id in each mount that has opened it
}

func newNamespace() *namespace {
	ns := &namespace{nodes: make([]*node, fuse.FUSE_ROOT_ID)}
	ns.add(fuse.S_IFDIR|0o755, fuse.Owner{})
	return ns
}

func (ns *namespace) add(mode uint32, owner fuse.Owner) *node {
	n, now := &node{attr: fuse.Attr{Ino: uint64(len(ns.nodes)), Mode: mode, Nlink: 1, Owner: owner}}, time.Now()
	n.attr.SetTimes(&now, &now, &now)
	if n.attr.IsDir() {
		n.children = map[string]*node{}
	} else {
		n.backing = map[*fuse.Server]int32{}
	}
	ns.nodes = append(ns.nodes, n)
	return n
}

// create adds a node to the directory that a request is about.
func (ns *namespace) create(in *fuse.InHeader, name string, mode uint32, out *fuse.EntryOut) *node {
	dir, n := ns.nodes[in.NodeId], ns.add(mode, in.Owner)
	dir.children[name], n.twoCopies = n, dir.twoCopies
	n.describe(out)
	return n
}

func (n *node) describe(out *fuse.EntryOut) {
	*out = fuse.EntryOut{NodeId: n.attr.Ino, EntryValid: forever, AttrValid: forever, Attr: n.attr}
}

// measure learns the size of a file that is being written, since passthrough hides the writes.
func (n *node) measure() error {
	if n.writing == nil {
		return nil
	}
	info, err := n.writing.Stat()
	if err == nil {
		n.attr.Size = uint64(info.Size())
	}
	return err
}

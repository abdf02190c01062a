package main

import (
	"github.com/blockfs/blockfs/fs"
	"github.com/blockfs/blockfs/fs/kcache"
	"github.com/blockfs/blockfs/node"
)

// filesystemOf gives a mount the parts of a node that it calls.
func filesystemOf(n *node.Node) fs.Node {
	return fs.Node{
		Names: n, Files: n, Locks: n, Xattrs: n, Cluster: n, Admin: n, Blocks: n, Puts: n,
		Subscribe: func(cache *kcache.Cache) { n.SetMirror(cache) },
	}
}

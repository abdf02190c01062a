package main

import (
	"github.com/blockfs/blockfs/fs"
	"github.com/blockfs/blockfs/fs/kcache"
	"github.com/blockfs/blockfs/node"
)

// filesystemOf gives a mount the parts of a node that it calls.
func filesystemOf(n *node.Node) fs.Node {
	return fs.NodeOf(n.Files(), n.Commands(), func(cache *kcache.Cache) { n.SetKernelCache(cache) })
}

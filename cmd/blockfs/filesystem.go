package main

import (
	"github.com/blockfs/blockfs/fs"
	"github.com/blockfs/blockfs/fs/ioctl"
	"github.com/blockfs/blockfs/fs/kcache"
	"github.com/blockfs/blockfs/node"
)

// filesystemOf gives a mount the parts of a node that it calls.
func filesystemOf(n *node.Node) fs.Node {
	calls, commands := n.Files(), n.Commands()
	return fs.Node{
		Names: calls.Names, Files: calls.Opener, Locks: calls.Locks, Xattrs: calls.Attributes, Cluster: commands,
		Commands:  ioctl.Node{Cluster: commands, Blocks: commands, Versions: commands, Puts: calls.Opener, Waiter: calls.Names},
		Subscribe: func(cache *kcache.Cache) { n.SetKernelCache(cache) },
	}
}

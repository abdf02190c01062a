package fs

import (
	"context"
	"time"

	"github.com/blockfs/blockfs/fs/ioctl"
	"github.com/blockfs/blockfs/fs/kcache"
	"github.com/blockfs/blockfs/fs/locks"
	"github.com/blockfs/blockfs/fs/xattr"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/command"
	"github.com/blockfs/blockfs/node/files"
	"github.com/blockfs/blockfs/node/vfs"
	"github.com/blockfs/blockfs/node/write"
)

// Node is all that a mount needs of its node.
type Node struct {
	Names    Names
	Files    Files
	Locks    locks.Node
	Xattrs   xattr.Node
	Cluster  Cluster
	Commands ioctl.Node

	// Subscribe has the node tell the kernel's cache of every entry that it loses. It is
	// called once, before the kernel has been given any.
	Subscribe func(*kcache.Cache)
}

// NodeOf gives a mount the parts of a running node that it calls.
func NodeOf(calls files.Service, commands *command.Service, subscribe func(*kcache.Cache)) Node {
	return Node{
		Names: calls.Names, Files: calls.Opener, Locks: calls.Locks, Xattrs: calls.Attributes, Cluster: commands,
		Commands:  ioctl.Node{Cluster: commands, Blocks: commands, Versions: commands, Puts: calls.Opener, Waiter: calls.Names},
		Subscribe: subscribe,
	}
}

// Names is the tree of names, and the attributes of its entries.
type Names interface {
	Lookup(ctx context.Context, key catalog.Key) (vfs.File, error)
	// Peek is Lookup for an entry that can be had without asking the master.
	Peek(key catalog.Key) (vfs.File, bool)
	List(ctx context.Context, dir block.Ino) ([]*catalog.Entry, error)
	Make(ctx context.Context, at catalog.Key, mode uint32, owner vfs.Owner, target string) (vfs.File, error)
	MakeSpecial(ctx context.Context, at catalog.Key, mode uint32, owner vfs.Owner, rdev uint32) (vfs.File, error)
	Link(ctx context.Context, file block.Ino, at catalog.Key) error
	// LinkUnnamed is Link for a file from Files.CreateUnnamed, with the attributes that it has by now.
	LinkUnnamed(ctx context.Context, e *catalog.Entry, at catalog.Key) error
	Remove(ctx context.Context, at catalog.Key, dir bool) error
	Rename(ctx context.Context, rename catalog.Rename) error
	SetAttr(ctx context.Context, set catalog.SetAttr) error
	SyncDir(ctx context.Context, dir block.Ino) error
	// IsAtomic reports whether a write of the file at a name, with that setting of its own, is a put.
	IsAtomic(ctx context.Context, at catalog.Key, own catalog.Atomicity) (bool, error)
	// Leases reports whether the node has a lease on a name that leads to a file.
	Leases(key catalog.Key, ino block.Ino) bool
	// LeasedUntil returns when the node's lease on an entry ends, or the zero time.
	LeasedUntil(e *catalog.Entry) time.Time
}

// Files opens regular files.
type Files interface {
	// Create makes a file and opens it. It never waits for another writer.
	Create(ctx context.Context, at catalog.Key, mode uint32, owner vfs.Owner, access vfs.Access) (vfs.File, *files.Handle, error)
	// CreateUnnamed opens a new file that is in no directory, but inherits from one.
	CreateUnnamed(ctx context.Context, dir block.Ino, mode uint32, owner vfs.Owner, access vfs.Access) (vfs.File, *files.Handle, error)
	Open(ctx context.Context, file block.Ino, access vfs.Access) (*files.Handle, error)
	// OpenFound opens a file to append to it, even if it has been removed since a lookup found it.
	OpenFound(ctx context.Context, e *catalog.Entry) (*files.Handle, error)
	// OpenSlice opens a range of a map output, which has a name but no entry in the catalog.
	OpenSlice(ctx context.Context, at catalog.Key) (*files.Handle, error)
	// Wrap returns the handle of a writer of a command's put.
	Wrap(w *write.Writer) *files.Handle
}

// Cluster is the node's view of itself and the other nodes.
type Cluster interface {
	Self() block.Node
	// Registered reports whether the node is in touch with a master.
	Registered() bool
	LiveNodes() []block.Node
	Space(ctx context.Context) (total, free int64, err error)
	// CountError adds a user's failed call to the node's metrics.
	CountError()
}

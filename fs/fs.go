// Package fs shows a node as a FUSE filesystem. It only translates: inodes,
// handles, attributes and errnos. It is the only importer of go-fuse.
//
// The kernel gives an inode one backing file, one page cache and one size. So
// a file has one kernel inode for each of its contents that is open, all with
// the same st_ino; see inode.go, and retry.go for how an open moves to another.
//
// The kernel may keep names and attributes while the node has a lease on them;
// mirror.go takes them back.
//
// Lock order: inode.opening, the node's own locks, then FS.mu.
package fs

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node"
)

// FS answers the kernel's requests for one mount.
type FS struct {
	fuse.RawFileSystem // answers the rest with ENOSYS

	node   *node.Node
	log    *slog.Logger
	server *fuse.Server
	device atomic.Uint64 // st_dev of the mount
	// noPassthrough is set once the kernel has refused it for good.
	noPassthrough atomic.Bool
	revocations   atomic.Uint64
	leaders       leaders
	putters       putters
	barrier       barrier
	failures      failures
	priming       priming

	mu          sync.Mutex
	lastID      uint64 // of inodes and handles
	inodes      map[uint64]*inode
	byIno       map[block.Ino][]*inode
	untold      map[*inode]struct{} // see ownchange.go
	handles     map[uint64]*handle
	dirs        map[uint64]*dirHandle
	retries     map[retryKey]*retry
	tickets     map[string]*heldPut
	lockers     map[block.Ino]lockers
	lockedFiles map[master.LockOwner]map[block.Ino]struct{} // lockers, by owner
	namesUntil  time.Time                                   // how long the kernel may have any name
}

func newFS(n *node.Node, root node.File, log *slog.Logger) *FS {
	fs := &FS{
		RawFileSystem: fuse.NewDefaultRawFileSystem(),
		node:          n,
		log:           log,
		inodes:        map[uint64]*inode{},
		byIno:         map[block.Ino][]*inode{},
		untold:        map[*inode]struct{}{},
		handles:       map[uint64]*handle{},
		dirs:          map[uint64]*dirHandle{},
		tickets:       map[string]*heldPut{},
		lockers:       map[block.Ino]lockers{},
		lockedFiles:   map[master.LockOwner]map[block.Ino]struct{}{},
		retries:       map[retryKey]*retry{},
	}
	fs.newInode(dentry{}, root).lookups = 1 // the first id is fuse.FUSE_ROOT_ID
	return fs
}

// Init implements fuse.RawFileSystem.
func (fs *FS) Init(server *fuse.Server) {
	fs.server = server
	fs.node.SetMirror(fs)
}

func ownerOf(caller fuse.Caller) node.Owner { return node.Owner{UID: caller.Uid, GID: caller.Gid} }

// StatFs reports the space of the whole cluster.
func (fs *FS) StatFs(cancel <-chan struct{}, header *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	const unit = 4096
	var total, free int64
	status := fs.answer(cancel, header, "statfs", "", func(ctx context.Context) (err error) {
		total, free, err = fs.node.Space(ctx)
		return err
	})
	*out = fuse.StatfsOut{
		Bsize: unit, Frsize: unit, NameLen: catalog.MaxName,
		Blocks: uint64(total / unit), Bfree: uint64(free / unit), Bavail: uint64(free / unit),
	}
	return status
}

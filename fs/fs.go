// Package fs shows a node as a FUSE filesystem. It translates the kernel's requests into
// calls of the node, and the node's errors into errnos. Storage policy is the node's.
//
// FS has no state or lock of its own. Its parts have:
//
//	inodes.Table   the kernel's inodes, and the content that each is bound to
//	kcache.Cache   the names and attributes that the kernel has cached
//	handleTable    the open files and directories
//	retryTable     the opens that have been answered with ESTALE, and will come again
//	locks.Table    who may have flock and fcntl locks
//	closes.Judge   the evidence of whether a close was the last, or a kill
//	ioctl.Server   the commands, which come as ioctls
//	follower       shows open readers what is added to their files
//	draftPages     the page caches that hold drafts
//	failureLog     the causes of recent errors
//	prefill        whether listings give the kernel their files' inodes
//
// The kernel gives an inode one backing file, one page cache and one size. So a file has an
// inode for each of its contents that is open. An open reads in this order: open.go has the
// request, resolve.go finds the content, and bind.go binds it to an inode. retry.go moves an
// open that has come to the wrong inode. close.go has the flush and the release.
//
// Lock order: a directory handle's lock or a command's session; an inode's DataPath; the
// node's own locks; then the locks of the parts above. Those cover the whole mount, so
// neither the node nor the kernel is called with one held.
package fs

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/blockfs/blockfs/fs/closes"
	"github.com/blockfs/blockfs/fs/device"
	"github.com/blockfs/blockfs/fs/inodes"
	"github.com/blockfs/blockfs/fs/ioctl"
	"github.com/blockfs/blockfs/fs/kcache"
	"github.com/blockfs/blockfs/fs/locks"
	"github.com/blockfs/blockfs/fs/mount"
	"github.com/blockfs/blockfs/fs/rights"
	"github.com/blockfs/blockfs/fs/xattr"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/control"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/write"
)

// FS answers the kernel's requests for one mount. Its methods are those of fuse.RawFileSystem.
type FS struct {
	fuse.RawFileSystem // answers the rest with ENOSYS

	names   Names
	cluster Cluster
	kernel  *kernel

	inodes   *inodes.Table
	cache    *kcache.Cache
	handles  *handleTable
	locks    *locks.Table
	barrier  *closes.Barrier
	judge    *closes.Judge
	commands *ioctl.Server
	xattrs   xattr.Attributes
	errors   *reporter
	attrs    *attributes
	binder   *binder
	resolver *resolver
	follower *follower
	pages    *draftPages
	prefill  prefill
}

func newFS(ctx context.Context, node Node, log *slog.Logger) (*FS, error) {
	root, err := node.Names.Lookup(ctx, catalog.Self(block.Root))
	if err != nil {
		return nil, err
	}
	fs := &FS{
		RawFileSystem: fuse.NewDefaultRawFileSystem(),
		names:         node.Names,
		cluster:       node.Cluster,
		kernel:        &kernel{log: log},
		inodes:        inodes.NewTable(root),
		handles:       newHandleTable(),
		xattrs:        xattr.Attributes{Node: node.Xattrs, Locator: node.Commands.Blocks},
	}
	tickets := new(ioctl.Tickets)
	fs.errors = &reporter{log: log, count: node.Cluster.CountError, inodes: fs.inodes}
	fs.cache = kcache.New(fs.inodes, fs.kernel)
	fs.locks = locks.NewTable(node.Locks, func(uid uint32, err error) { fs.errors.status(uid, "unlock", "", err) })
	fs.barrier = closes.NewBarrier(fs.kernel, mount.MaxBackground)
	fs.judge = closes.NewJudge(fs.barrier)
	fs.commands = &ioctl.Server{Node: node.Commands, Names: fs.cache, Failures: &fs.errors.recent, Tickets: tickets}
	fs.follower = &follower{handles: fs.handles, kernel: fs.kernel, cache: fs.cache, log: log}
	fs.pages = &draftPages{kernel: fs.kernel, byDraft: map[*write.Draft][]*cachedDraft{}}
	fs.attrs = &attributes{
		names: node.Names, files: node.Files, inodes: fs.inodes, cache: fs.cache, handles: fs.handles,
		locks: fs.locks, tickets: tickets, errors: fs.errors, follower: fs.follower, pages: fs.pages,
	}
	fs.binder = &binder{
		kernel: fs.kernel, inodes: fs.inodes, cache: fs.cache, handles: fs.handles, locks: fs.locks, judge: fs.judge, errors: fs.errors,
		follower: fs.follower, pages: fs.pages,
	}
	fs.resolver = &resolver{
		names: node.Names, files: node.Files, inodes: fs.inodes, cache: fs.cache, handles: fs.handles,
		binder: fs.binder, tickets: tickets, retries: newRetryTable(),
	}
	node.Subscribe(fs.cache)
	return fs, nil
}

// connect comes before any request.
func (fs *FS) connect(conn *device.Conn) fuse.RawFileSystem {
	fs.kernel.server = conn
	return fs
}

// Mounted is a node's mount.
type Mounted struct {
	*mount.Mount
	failures *failureLog
}

// Mount shows a node at a directory that mount.Prepare has accepted, and returns once that works.
func Mount(ctx context.Context, dir string, node Node, options mount.Options, log *slog.Logger) (*Mounted, error) {
	fs, err := newFS(ctx, node, log)
	if err != nil {
		return nil, err
	}
	m, err := mount.Serve(dir, fs.connect, options, log)
	if err != nil {
		return nil, fmt.Errorf("mount %s: %w", dir, err)
	}
	fs.judge.SetDevice(m.Device())
	// Each thread that waits for a request keeps one of the runtime's processors. With none to
	// spare, the runtime would take it away and give it back at every request. This comes after
	// package device has chosen its number of threads, which it does by the same setting.
	runtime.GOMAXPROCS(2*runtime.GOMAXPROCS(0) + 1)
	return &Mounted{Mount: m, failures: &fs.errors.recent}, nil
}

// Failures lists all users' recent failed calls, oldest first.
func (m *Mounted) Failures() []control.Failure { return m.failures.SeenBy(rights.Caller{UID: 0}) }

package fs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/control"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node"
)

const (
	fsName = "blockfs"
	// maxBackground bounds, among other things, the closes being published at once.
	maxBackground = 256
	// drainTimeout is how long requests get to end once the mount is gone.
	drainTimeout = 2 * time.Second
)

// Mounted is a node's mount.
type Mounted struct {
	id       mountID
	server   *fuse.Server
	failures *failures
	log      *slog.Logger
	done     chan struct{}
}

// Options are those that mount(8) may ask for.
type Options struct {
	Source string // what the mount table shows; "" for the node's name
	NoExec bool
	// AllowOther opens a user's mount to other users, as root's always is.
	AllowOther bool
}

func (o Options) forFUSE(log *slog.Logger) *fuse.MountOptions {
	options := []string{"default_permissions", "nosuid", "nodev"}
	if o.NoExec {
		options = append(options, "noexec")
	}
	return &fuse.MountOptions{
		Name: fsName, FsName: o.Source,
		Options:     options,
		AllowOther:  o.AllowOther || os.Geteuid() == 0,
		DirectMount: true,
		Logger:      slog.NewLogLogger(log.Handler(), slog.LevelDebug),
		PanicHandler: func(cause any) fuse.Status {
			panic(cause) // carrying on with a lock held or a count wrong would be worse
		},

		MaxWrite:                 block.ChunkSize,
		MaxBackground:            maxBackground,
		MaxStackDepth:            2, // for a state directory on overlayfs
		EnableLocks:              true,
		ExplicitDataCacheControl: true,
		ExtraCapabilities:        fuse.CAP_ATOMIC_O_TRUNC | fuse.CAP_READDIRPLUS_AUTO | fuse.CAP_HANDLE_KILLPRIV_V2 | fuse.CAP_DIRECT_IO_ALLOW_MMAP,
	}
}

// Mount shows a node at a prepared directory, and returns once that works.
func Mount(ctx context.Context, dir string, n *node.Node, options Options, log *slog.Logger) (*Mounted, error) {
	root, err := n.Lookup(ctx, catalog.Self(block.Root))
	if err != nil {
		return nil, err
	}
	fs := newFS(n, root, log)
	options.Source = cmp.Or(options.Source, n.Self().Name)
	server, err := fuse.NewServer(withLocalView{fs}, dir, options.forFUSE(log))
	if err != nil {
		return nil, fmt.Errorf("mount %s: %w", dir, err)
	}
	// Each thread that waits for a request keeps one of the runtime's processors. With
	// none to spare, the runtime would take it away and give it back at every request.
	runtime.GOMAXPROCS(2*runtime.GOMAXPROCS(0) + 1)
	m, err := startServing(server, dir, log)
	if err != nil {
		return nil, fmt.Errorf("mount %s: %w", dir, err)
	}
	m.failures = &fs.failures
	fs.device.Store(m.id.device)
	return m, nil
}

func startServing(server *fuse.Server, dir string, log *slog.Logger) (_ *Mounted, err error) {
	m := &Mounted{server: server, log: log, done: make(chan struct{})}
	go func() {
		defer close(m.done)
		server.Serve()
	}()
	// Not server.WaitMount, which opens a file here: a process that is killed while
	// it waits for its own mount can never end.
	m.id, err = mountAt(dir)
	return m, err
}

// Done is closed once the filesystem is neither mounted nor open anywhere.
func (m *Mounted) Done() <-chan struct{} { return m.done }

// Failures lists all users' recent failed calls, oldest first.
func (m *Mounted) Failures() []control.Failure { return m.failures.seenBy(0) }

// Unmount takes the node's own mount away, wherever it is now and even if it is in use.
// One that another mount covers has to stay, and is dead once the process has ended.
func (m *Mounted) Unmount() error {
	select {
	case <-m.done:
		return nil
	default:
	}
	path, err := m.id.path()
	if path == "" || !m.exists() { // in this order: if it exists now, its numbers were not yet reused
		m.awaitRequests()
		return err
	}
	if err = m.id.detach(path); errors.Is(err, errCovered) {
		m.log.Warn("leaving a dead mount, which the next mount clears once it is uncovered", "path", path, "cause", err)
		return nil
	}
	m.awaitRequests()
	return err
}

// exists asks the kernel to drop the root's attributes, which fails once the filesystem has gone.
func (m *Mounted) exists() bool {
	const attributesOnly = -1
	return m.server.InodeNotify(fuse.FUSE_ROOT_ID, attributesOnly, 0).Ok()
}

func (m *Mounted) awaitRequests() {
	select {
	case <-m.done:
	case <-time.After(drainTimeout):
	}
}

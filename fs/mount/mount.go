// Package mount attaches a FUSE filesystem to a directory and detaches it again. It
// also reads the mount table, to clear the mounts of killed nodes and to say where
// a running node is still mounted.
//
// A mount is known by its id and device, and not by its path. So one that has been moved
// is still found, and another's mount at the same path is never detached. The package
// has no locks.
package mount

import (
	"errors"
	"log/slog"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/blockfs/blockfs/fs/device"
)

const (
	// MaxBackground is how many background requests the kernel sends at once. RELEASE is
	// one, so this also bounds the closes that are being published.
	MaxBackground = 256

	fsName = "blockfs"
	fsType = "fuse." + fsName
	// drainTimeout is how long requests get to end once the mount is gone.
	drainTimeout = 2 * time.Second
)

// Options are the settings of a mount.
type Options struct {
	Source string // what the mount table shows
	NoExec bool
	// AllowOther opens a user's mount to other users, as root's always is.
	AllowOther bool
	// BackingDirs are the directories whose files the kernel will be offered for passthrough.
	BackingDirs []string
}

// protocolOptions are those that are settled with the kernel's first request.
func (o Options) protocolOptions(log *slog.Logger) *fuse.MountOptions {
	return &fuse.MountOptions{
		Logger: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
		PanicHandler: func(cause any) fuse.Status {
			panic(cause) // carrying on with a lock held or a count wrong would be worse
		},

		MaxWrite:      device.MaxData,
		MaxBackground: MaxBackground,
		MaxStackDepth: stackDepth(o.BackingDirs),
		EnableLocks:   true,
		// With neither kind of cache control, the kernel empties a page cache when it is told of another size, and only then.
		ExplicitDataCacheControl: true,
		DisabledCapabilities:     fuse.CAP_EXPLICIT_INVAL_DATA,
		ExtraCapabilities:        fuse.CAP_ATOMIC_O_TRUNC | fuse.CAP_READDIRPLUS_AUTO | fuse.CAP_HANDLE_KILLPRIV_V2 | fuse.CAP_DIRECT_IO_ALLOW_MMAP,
	}
}

// Mount is a filesystem that this process serves.
type Mount struct {
	id   identity
	conn *device.Conn
	log  *slog.Logger
	done <-chan struct{}
}

// Serve mounts a filesystem on a directory that Prepare has accepted, and returns once that
// works. It calls connect for the filesystem, with the means to notify the kernel.
func Serve(dir string, connect func(*device.Conn) fuse.RawFileSystem, options Options, log *slog.Logger) (*Mount, error) {
	fd, err := attach(dir, options)
	if err != nil {
		return nil, err
	}
	m := &Mount{conn: device.NewConn(fd), log: log}
	if m.done, err = device.Serve(m.conn, connect(m.conn), options.protocolOptions(log), log); err != nil {
		return nil, errors.Join(err, m.conn.Close())
	}
	if m.id, err = mountAt(dir); err != nil {
		return nil, err
	}
	return m, nil
}

// Device returns the st_dev of the mount's files.
func (m *Mount) Device() uint64 { return m.id.device }

// Done is closed once the filesystem is neither mounted nor open anywhere.
func (m *Mount) Done() <-chan struct{} { return m.done }

// Unmount takes the node's own mount away, wherever it is now and even if it is in use.
// A mount that another covers has to stay, and is dead once the process has ended.
func (m *Mount) Unmount() error {
	select {
	case <-m.done:
		return nil
	default:
	}
	path, err := m.id.path()
	// The order matters: if the filesystem still exists now, then the path was found
	// before the kernel could give its numbers to another mount.
	if path == "" || !m.exists() {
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
func (m *Mount) exists() bool {
	return m.conn.InvalidateInode(fuse.FUSE_ROOT_ID, device.AttributesOnly, 0) == nil
}

func (m *Mount) awaitRequests() {
	select {
	case <-m.done:
	case <-time.After(drainTimeout):
	}
}

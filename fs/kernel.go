package fs

import (
	"log/slog"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// roundTripTimeout bounds a round trip that an unmount has cut off. go-fuse fails such
// a call only once all handlers have returned, and one of them may be waiting for it.
const roundTripTimeout = 5 * time.Second

// server is the part of fuse.Server by which a filesystem calls the kernel.
type server interface {
	InodeNotify(inode uint64, offset, length int64) fuse.Status
	EntryNotify(dir uint64, name string) fuse.Status
	InodeNotifyStoreCache(inode uint64, offset int64, data []byte) fuse.Status
	InodeRetrieveCache(inode uint64, offset int64, dest []byte) (int, fuse.Status)
	RegisterBackingFd(file *fuse.BackingMap) (int32, syscall.Errno)
	UnregisterBackingFd(id int32) syscall.Errno
}

// kernel makes the mount's calls to the kernel. A notification fails only if the kernel has
// nothing to invalidate, or the mount has gone, so the results of those are ignored.
type kernel struct {
	server server
	log    *slog.Logger
	// noPassthrough is set once the kernel has refused passthrough for good.
	noPassthrough atomic.Bool
}

// InvalidateAttr implements kcache.Notifier.
func (k *kernel) InvalidateAttr(inode uint64) {
	const attributesOnly = -1
	k.server.InodeNotify(inode, attributesOnly, 0)
}

// InvalidateName implements kcache.Notifier.
func (k *kernel) InvalidateName(dir uint64, name string) { k.server.EntryNotify(dir, name) }

// RoundTrip implements closes.Queue. It asks for cached bytes, because the kernel
// sends that answer through the queue of its requests, in order.
func (k *kernel) RoundTrip() bool {
	answered := make(chan fuse.Status, 1)
	go func() {
		_, status := k.server.InodeRetrieveCache(fuse.FUSE_ROOT_ID, 0, make([]byte, 1))
		answered <- status
	}()
	select {
	case status := <-answered:
		return status != fuse.ENODEV && status != fuse.EBADF && status != fuse.ENOENT && status != fuse.Status(syscall.ENOTCONN)
	case <-time.After(roundTripTimeout):
		return false
	}
}

// raiseSize makes the kernel take an inode to have at least some size. The only way to
// tell it so is to store a byte at the end of the page cache, and take that back.
func (k *kernel) raiseSize(inode uint64, size int64) {
	k.server.InodeNotifyStoreCache(inode, size-1, []byte{0})
	k.server.InodeNotify(inode, size-1, 1)
}

// mayPassThrough reports whether it is worth offering the kernel a backing file.
func (k *kernel) mayPassThrough() bool { return !k.noPassthrough.Load() }

// registerBacking offers the kernel a file to serve an inode from, and returns its id.
func (k *kernel) registerBacking(file *os.File) (id int32, ok bool) {
	id, errno := k.server.RegisterBackingFd(&fuse.BackingMap{Fd: int32(file.Fd())})
	if forGood := errno == syscall.EPERM || errno == syscall.ENOTTY || errno == syscall.EOPNOTSUPP; forGood && !k.noPassthrough.Swap(true) {
		k.log.Info("reads and writes go through the node: passthrough needs root and Linux 6.9", "cause", errno)
	}
	return id, errno == 0
}

func (k *kernel) unregisterBacking(id int32) {
	_ = k.server.UnregisterBackingFd(id) // fails only once unmounted
}

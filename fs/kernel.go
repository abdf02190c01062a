package fs

import (
	"errors"
	"log/slog"
	"os"
	"sync/atomic"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/blockfs/blockfs/fs/device"
)

// server is the part of device.Conn by which a filesystem calls the kernel.
type server interface {
	InvalidateInode(inode uint64, offset, length int64) error
	InvalidateEntry(dir uint64, name string) error
	StorePages(inode uint64, offset int64, data []byte) error
	RoundTrip() bool
	Reply(id uint64, status fuse.Status) error
	RegisterBacking(file *os.File) (int32, error)
	UnregisterBacking(id int32) error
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
func (k *kernel) InvalidateAttr(inode uint64) (found bool) {
	return !errors.Is(k.server.InvalidateInode(inode, device.AttributesOnly, 0), syscall.ENOENT)
}

// InvalidateName implements kcache.Notifier.
func (k *kernel) InvalidateName(dir uint64, name string) { _ = k.server.InvalidateEntry(dir, name) }

// byteRange is part of a file.
type byteRange struct{ offset, length int64 }

// toEnd is the length of a byteRange that covers all from its offset on.
const toEnd = 0

var wholeFile = byteRange{0, toEnd}

// invalidatePages drops a range of an inode's page cache. It waits for any request that has one of those pages locked.
func (k *kernel) invalidatePages(inode uint64, part byteRange) {
	_ = k.server.InvalidateInode(inode, part.offset, part.length)
}

// RoundTrip implements closes.Queue.
func (k *kernel) RoundTrip() bool { return k.server.RoundTrip() }

// reply answers a request while its handler is still at work.
func (k *kernel) reply(id uint64, status fuse.Status) { _ = k.server.Reply(id, status) }

// storePages puts bytes in an inode's page cache. If they end past its size, that grows.
func (k *kernel) storePages(inode uint64, offset int64, data []byte) {
	_ = k.server.StorePages(inode, offset, data)
}

// raiseSize makes the kernel take an inode to have at least some size. The only way to
// tell it so is to store a byte at the end of the page cache, and take that back.
func (k *kernel) raiseSize(inode uint64, size int64) {
	k.storePages(inode, size-1, []byte{0})
	k.invalidatePages(inode, byteRange{size - 1, 1})
}

// mayPassThrough reports whether it is worth offering the kernel a backing file.
func (k *kernel) mayPassThrough() bool { return !k.noPassthrough.Load() }

// registerBacking offers the kernel a file to serve an inode from, and returns its id.
func (k *kernel) registerBacking(file *os.File) (id int32, ok bool) {
	id, err := k.server.RegisterBacking(file)
	forGood := errors.Is(err, syscall.EPERM) || errors.Is(err, syscall.ENOTTY) || errors.Is(err, syscall.EOPNOTSUPP)
	if forGood && !k.noPassthrough.Swap(true) {
		k.log.Info("reads and writes go through the node: passthrough needs root and Linux 6.9", "cause", err)
	}
	return id, err == nil
}

func (k *kernel) unregisterBacking(id int32) {
	_ = k.server.UnregisterBacking(id) // fails only once unmounted
}

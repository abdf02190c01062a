package device

import (
	"errors"
	"sync"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// AttributesOnly is the offset at which InvalidateInode leaves the page cache alone.
const AttributesOnly = -1

// notify sends a notification, which has taken effect when it returns. go-fuse's codes are
// negated, as its errors are.
func (c *Conn) notify(code int32, fixed, data []byte) error {
	return c.send(fuse.OutHeader{Status: -code}, fixed, data)
}

// InvalidateInode makes the kernel drop an inode's attributes, and a range of its page cache.
func (c *Conn) InvalidateInode(inode uint64, offset, length int64) error {
	return c.notify(fuse.NOTIFY_INVAL_INODE, bytesOf(&fuse.NotifyInvalInodeOut{Ino: inode, Off: offset, Length: length}), nil)
}

// InvalidateEntry makes the kernel drop a name. It waits for the kernel's lock on the directory.
func (c *Conn) InvalidateEntry(dir uint64, name string) error {
	return c.notify(fuse.NOTIFY_INVAL_ENTRY, bytesOf(&fuse.NotifyInvalEntryOut{Parent: dir, NameLen: uint32(len(name))}), []byte(name+"\x00"))
}

// StorePages puts bytes in an inode's page cache. If they end past its size, that grows.
func (c *Conn) StorePages(inode uint64, offset int64, data []byte) error {
	return c.notify(fuse.NOTIFY_STORE_CACHE, bytesOf(&fuse.NotifyStoreOut{Nodeid: inode, Offset: uint64(offset), Size: uint32(len(data))}), data)
}

// RoundTrip returns once all the requests that were in the kernel's queue have been read from
// it, and reports false if the mount has gone. It asks for cached bytes, because the kernel
// sends that answer through the same queue, in order.
func (c *Conn) RoundTrip() bool {
	id, answered := c.roundTrips.begin()
	defer c.roundTrips.end(id)
	ask := fuse.NotifyRetrieveOut{NotifyUnique: id, Nodeid: fuse.FUSE_ROOT_ID, Size: 1}
	if err := c.notify(fuse.NOTIFY_RETRIEVE_CACHE, bytesOf(&ask), nil); err != nil {
		return !errors.Is(err, unix.ENODEV) && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENOTCONN)
	}
	select {
	case <-answered:
		return true
	case <-c.gone:
		return false
	}
}

// roundTrips has the calls of RoundTrip that wait for their answers. The zero value is empty.
type roundTrips struct {
	mu      sync.Mutex
	lastID  uint64
	waiting map[uint64]chan struct{}
}

// begin returns a new id, and a channel that end closes.
func (r *roundTrips) begin() (uint64, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiting == nil {
		r.waiting = map[uint64]chan struct{}{}
	}
	r.lastID++
	r.waiting[r.lastID] = make(chan struct{})
	return r.lastID, r.waiting[r.lastID]
}

// end does nothing for a round trip that has ended already.
func (r *roundTrips) end(id uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if answered, ok := r.waiting[id]; ok {
		close(answered)
		delete(r.waiting, id)
	}
}

package client

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/bootclock"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// KernelCache is the kernel's cache of names and attributes. It is filled from the
// client's, and so must obey the same revocations. Its methods must not call the
// client.
type KernelCache interface {
	// ForgetAttributes hears of each entry that leaves the cache.
	ForgetAttributes(block.Ino)
	// Revoked follows each revocation, even of names that the cache lacks.
	Revoked()
	// ForgetName returns once the mirror no longer has a name that another node
	// is about to change or, for catalog.Everything, the name of any file.
	ForgetName(catalog.Key)
	// Shed has the mirror start to forget what it cheaply can of a directory's names. It must not wait.
	Shed(dir block.Ino)
	// NamesUntil is how long the mirror may have names in a directory.
	NamesUntil(dir block.Ino) time.Time
}

type noMirror struct{}

func (noMirror) ForgetAttributes(block.Ino)     {}
func (noMirror) Revoked()                       {}
func (noMirror) ForgetName(catalog.Key)         {}
func (noMirror) Shed(block.Ino)                 {}
func (noMirror) NamesUntil(block.Ino) time.Time { return time.Time{} }

// SetKernelCache names the client's mirror.
func (c *Client) SetKernelCache(m KernelCache) { c.cache.mirror.target.Store(&m) }

func (c *Client) mirror() *mirrorFeed { return c.cache.mirror }

// mirrorFeed passes on to the mirror what has left the cache. The mirror may be stuck
// behind the kernel, so the cache only notes what to say, and whoever depends on
// its having been said calls flush, with no other lock held.
type mirrorFeed struct {
	target   atomic.Pointer[KernelCache]
	flushing sync.Mutex

	mu        sync.Mutex
	forgotten []block.Ino
	revoked   bool
	leaseEnd  bootclock.Time // of the latest lease; the mirror keeps nothing beyond it
	overdue   int            // calls of try that were given up, and have not returned
}

func newMirrorFeed() *mirrorFeed {
	f := &mirrorFeed{}
	f.target.Store(new(KernelCache(noMirror{})))
	return f
}

func (f *mirrorFeed) noteForgotten(ino block.Ino) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.forgotten = append(f.forgotten, ino)
}

func (f *mirrorFeed) noteRevoked() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.revoked = true
}

func (f *mirrorFeed) noteLease(end bootclock.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if end.After(f.leaseEnd) {
		f.leaseEnd = end
	}
}

// flush returns the mirror, once it has been told all that has been noted so far.
func (f *mirrorFeed) flush() KernelCache {
	f.flushing.Lock()
	defer f.flushing.Unlock()
	f.mu.Lock()
	mirror, forgotten, revoked := *f.target.Load(), f.forgotten, f.revoked
	f.forgotten, f.revoked = nil, false
	f.mu.Unlock()
	for _, ino := range forgotten {
		mirror.ForgetAttributes(ino)
	}
	if revoked {
		mirror.Revoked()
	}
	return mirror
}

// try flushes and then uses the mirror, but gives up after a timeout. While one use
// is stuck no other is begun, so that they do not pile up.
func (f *mirrorFeed) try(timeout time.Duration, use func(KernelCache)) error {
	if f.addOverdue(0) > 0 {
		return errMirrorStuck
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		use(f.flush())
	}()
	select {
	case <-done:
		return nil
	case <-time.After(timeout):
	}
	f.addOverdue(1)
	go func() {
		<-done
		f.addOverdue(-1)
	}()
	return errMirrorStuck
}

var errMirrorStuck = block.ErrBusy.Errorf("the node cannot update the kernel's cache: its mount is stalled")

func (f *mirrorFeed) addOverdue(delta int) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.overdue += delta
	return f.overdue
}

// NamesUntil flushes, and returns how long the mirror may have names in a directory. If
// the mirror does not answer, that is until the lease ends, as it is for attributes.
func (f *mirrorFeed) NamesUntil(dir block.Ino) time.Time {
	answer := make(chan time.Time, 1)
	if f.try(proto.LeaseTerm, func(m KernelCache) { answer <- m.NamesUntil(dir) }) == nil {
		return <-answer
	}
	return time.Now().Add(f.leaseLeft())
}

// awaitCatchUp returns once the mirror has been flushed, or the lease has ended.
func (f *mirrorFeed) awaitCatchUp() {
	if f.try(proto.LeaseTerm, func(KernelCache) {}) != nil {
		time.Sleep(f.leaseLeft())
	}
}

func (f *mirrorFeed) leaseLeft() time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.leaseEnd.Sub(bootclock.Now())
}

// SetMirror is the old name of SetKernelCache.
//
//go:fix inline
func (c *Client) SetMirror(k KernelCache) { c.SetKernelCache(k) }

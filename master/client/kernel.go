package client

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/client/namecache"
	"github.com/blockfs/blockfs/master/proto"
)

// KernelCache is the kernel's cache of names and attributes. It is filled from the
// client's cache, and so must obey the same revocations. Its methods may block on the
// kernel, and must not call the client.
type KernelCache interface {
	// ForgetAttributes is called for each entry that leaves the client's cache.
	ForgetAttributes(block.Ino)
	// Revoked is called after each revocation, even of names that the client had not cached.
	Revoked()
	// ForgetName returns once the kernel no longer has a name that another node is about
	// to change. For catalog.Everything, that is the name of every file in the directory.
	ForgetName(catalog.Key)
	// ReleaseDir starts to make the kernel forget those names in a directory that it can forget
	// cheaply. It must not wait.
	ReleaseDir(dir block.Ino)
	// NamesIn returns the names that the kernel may have in a directory, unless there are many.
	NamesIn(dir block.Ino) (names []string, ok bool)
	// NamesUntil returns the time until which the kernel may have names in a directory,
	// or in any directory for proto.AnyDir.
	NamesUntil(dir block.Ino) time.Time
}

// noKernelCache stands in until the node is mounted.
type noKernelCache struct{}

func (noKernelCache) ForgetAttributes(block.Ino)         {}
func (noKernelCache) Revoked()                           {}
func (noKernelCache) ForgetName(catalog.Key)             {}
func (noKernelCache) ReleaseDir(block.Ino)               {}
func (noKernelCache) NamesIn(block.Ino) ([]string, bool) { return nil, true }
func (noKernelCache) NamesUntil(block.Ino) time.Time     { return time.Time{} }

var errKernelStalled = block.ErrBusy.Errorf("the node cannot update the kernel's cache: its mount is stalled")

// invalidationSource is what an invalidator needs of a namecache.Cache.
type invalidationSource interface {
	TakeInvalidations() namecache.Invalidations
	LeaseLeft() time.Duration
}

// invalidator tells the KernelCache what has left the name cache. The kernel can block,
// so the name cache only collects its invalidations. Whoever needs the kernel to have
// heard of them calls the invalidator, with no lock held.
type invalidator struct {
	source invalidationSource
	target atomic.Pointer[KernelCache]
	// flushing makes a flush wait for an earlier one, which may have taken its invalidations.
	flushing sync.Mutex
	// stalled counts the calls of withKernel that have timed out, and are still blocked.
	stalled atomic.Int32
}

func newInvalidator(source invalidationSource) *invalidator {
	v := &invalidator{source: source}
	v.setTarget(noKernelCache{})
	return v
}

func (v *invalidator) setTarget(k KernelCache) { v.target.Store(&k) }

// flush returns the KernelCache, once it has been told of every invalidation so far.
func (v *invalidator) flush() KernelCache {
	v.flushing.Lock()
	defer v.flushing.Unlock()
	kernel, pending := *v.target.Load(), v.source.TakeInvalidations()
	for _, ino := range pending.Entries {
		kernel.ForgetAttributes(ino)
	}
	if pending.Revoked {
		kernel.Revoked()
	}
	return kernel
}

// withKernel flushes and then calls use, but stops waiting after one lease term. While
// such a call is still blocked, it fails at once, so that goroutines do not pile up.
func (v *invalidator) withKernel(use func(KernelCache)) error {
	if v.stalled.Load() > 0 {
		return errKernelStalled
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		use(v.flush())
	}()
	select {
	case <-done:
		return nil
	case <-time.After(proto.LeaseDuration):
	}
	v.stalled.Add(1)
	go func() {
		<-done
		v.stalled.Add(-1)
	}()
	return errKernelStalled
}

// revoke flushes, and makes the kernel forget some names. Its reply releases those of the
// directories that the name cache has given up in which the kernel has few names or none.
func (v *invalidator) revoke(names []proto.RevokedName, given namecache.GivenUp) (proto.RevokeReply, error) {
	replies := make(chan proto.RevokeReply, 1)
	err := v.withKernel(func(kernel KernelCache) {
		for _, name := range names {
			if !name.AttributesOnly {
				kernel.ForgetName(name.Key)
			}
		}
		reply := proto.RevokeReply{Unlisted: given.Unlisted}
		for _, dir := range given.Released {
			if kept, ok := kernel.NamesIn(dir); ok {
				reply.Released = append(reply.Released, proto.ReleasedDir{Dir: dir, Kept: kept})
			}
			kernel.ReleaseDir(dir)
		}
		for _, dir := range given.Others {
			if time.Until(kernel.NamesUntil(dir)) > 0 {
				kernel.ReleaseDir(dir)
			} else {
				reply.Released = append(reply.Released, proto.ReleasedDir{Dir: dir})
			}
		}
		replies <- reply
	})
	if err != nil {
		return proto.RevokeReply{}, err
	}
	return <-replies, nil
}

// namesUntil flushes, and returns the time until which the kernel may have names in a
// directory. If the kernel is stalled, that is the end of the lease, as for attributes.
func (v *invalidator) namesUntil(dir block.Ino) time.Time {
	until := make(chan time.Time, 1)
	if v.withKernel(func(kernel KernelCache) { until <- kernel.NamesUntil(dir) }) == nil {
		return <-until
	}
	return time.Now().Add(v.source.LeaseLeft())
}

// flushOrAwaitLease flushes or, if the kernel is stalled, waits for the lease to end.
func (v *invalidator) flushOrAwaitLease() {
	if v.withKernel(func(KernelCache) {}) != nil {
		time.Sleep(v.source.LeaseLeft())
	}
}

package fs

import (
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

const (
	// The wait for the node's other threads to rest looks so often, this far apart.
	maxRestLooks = 200
	restPoll     = 250 * time.Microsecond
	// go-fuse fails a round trip that an unmount has cut off only once all handlers have returned.
	roundTripTimeout = 5 * time.Second
	// crowded is how many background requests in one round may mean that the kernel
	// is holding others back. It is well under maxBackground, for those that are not counted.
	crowded = maxBackground / 2
)

// barrier waits until the requests that the kernel has queued have reached their
// handlers. The kernel queues a file's RELEASE before its last close returns, so
// after the barrier, a handle that has had none was still open.
type barrier struct {
	begun, ended atomic.Int64 // requests that the kernel sends in the background

	mu sync.Mutex // one caller at a time, or each would wait for the other to rest
}

// background counts a request, until the function that it returns is called.
func (b *barrier) background() (end func()) {
	b.begun.Add(1)
	return b.end
}

func (b *barrier) end() { b.ended.Add(1) }

// pass reports whether arrived has become true by the time that the barrier is passed.
func (b *barrier) pass(server *fuse.Server, arrived func() bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for round := 0; !arrived(); round++ {
		ended := b.ended.Load()
		if !roundTrip(server) {
			return true // the mount has gone, and its requests with it
		}
		// go-fuse reads that queue on several threads, and one may not have dispatched what it read.
		awaitRest(arrived)
		if b.begun.Load()-ended < crowded || round == maxRestLooks {
			break
		}
		time.Sleep(restPoll)
	}
	return arrived()
}

// roundTrip asks the kernel for something that it answers through the queue of its
// requests, in order. It reports false if the mount has gone.
func roundTrip(server *fuse.Server) bool {
	answered := make(chan fuse.Status, 1)
	go func() {
		_, status := server.InodeRetrieveCache(fuse.FUSE_ROOT_ID, 0, make([]byte, 1))
		answered <- status
	}()
	select {
	case status := <-answered:
		return status != fuse.ENODEV && status != fuse.EBADF && status != fuse.ENOENT && status != fuse.Status(unix.ENOTCONN)
	case <-time.After(roundTripTimeout):
		return false
	}
}

// awaitRest returns once the process's other threads are all asleep, or arrived is true.
// On a node that stays busy it gives up, after long enough for each thread to have run.
func awaitRest(arrived func() bool) {
	const looksInARow = 2 // work can pass between threads during one
	for look, calm := 0, 0; look < maxRestLooks && calm < looksInARow && !arrived(); look++ {
		if calm++; !othersSleep() {
			calm = 0
			time.Sleep(restPoll)
		}
	}
}

func othersSleep() bool {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	const tasks = "/proc/self/task/"
	threads, err := os.ReadDir(tasks)
	self := strconv.Itoa(unix.Gettid())
	return err == nil && procIsOwn() && !slices.ContainsFunc(threads, func(thread os.DirEntry) bool {
		return thread.Name() != self && readStat(tasks+thread.Name()+"/stat").running
	})
}

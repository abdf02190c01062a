package client

import (
	"slices"
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

const (
	// maxWalkGap is the longest pause between the listings of one walk.
	maxWalkGap = 20 * time.Millisecond
	// prefetchPerListing is how many directories may be prefetched for each that a walk lists.
	prefetchPerListing = 8
	// maxPrefetchEntries is the size of the largest directory that is prefetched.
	maxPrefetchEntries = 512
	// maxQueuedDirs bounds the directories that wait to be prefetched.
	maxQueuedDirs = 1024
)

// listingSource is where the answer to a program's listing came from.
type listingSource uint8

const (
	fromCache listingSource = iota
	fromLeader
)

// walkDetector notices a program that walks a tree, as find and du do, and chooses the
// directories to list before it asks for them. A walk starts with a listing that was not
// cached, and lasts while each listing follows the last within maxWalkGap.
type walkDetector struct {
	isListed func(block.Ino) bool // whether a directory is cached; it must not block
	ready    chan struct{}        // signals that take has enough for a call

	mu       sync.Mutex
	lastStep time.Time   // when the walk last listed a directory
	queue    []block.Ino // a stack, since a walk goes depth first
	credit   int         // how many more directories may be prefetched
}

func newWalkDetector(isListed func(block.Ino) bool) *walkDetector {
	return &walkDetector{isListed: isListed, ready: make(chan struct{}, 1)}
}

// listed records a listing that a program asked for.
func (w *walkDetector) listed(entries []*catalog.Entry, source listingSource) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.lastStep) < maxWalkGap {
		w.credit = min(w.credit+prefetchPerListing, maxQueuedDirs)
	} else {
		w.queue, w.credit = nil, 0
		if source == fromCache {
			return
		}
	}
	w.lastStep = time.Now()
	w.pushSubdirs(entries)
	// A walk that had to wait for the leader is worth a call that is not full.
	if len(w.queue) > 0 && (w.credit >= proto.MaxDirsPerCall || source == fromLeader && w.credit > 0) {
		task.Offer(w.ready, struct{}{})
	}
}

// prefetched records the entries of the directories that were prefetched.
func (w *walkDetector) prefetched(entries []*catalog.Entry) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pushSubdirs(entries)
	if len(w.queue) > 0 && w.credit >= proto.MaxDirsPerCall {
		task.Offer(w.ready, struct{}{})
	}
}

// pushSubdirs queues the directories among some entries, the first on top. It needs w.mu.
func (w *walkDetector) pushSubdirs(entries []*catalog.Entry) {
	for _, e := range slices.Backward(entries) {
		if e.IsDir() && e.Children <= maxPrefetchEntries && !w.isListed(e.Ino) {
			w.queue = append(w.queue, e.Ino)
		}
	}
	w.queue = w.queue[max(len(w.queue)-maxQueuedDirs, 0):]
}

// take returns the directories to prefetch in one call.
func (w *walkDetector) take() (dirs []block.Ino) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.queue) > 0 && len(dirs) < min(w.credit, proto.MaxDirsPerCall) {
		top := len(w.queue) - 1
		if dir := w.queue[top]; !w.isListed(dir) && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
		w.queue = w.queue[:top]
	}
	w.credit -= len(dirs)
	return dirs
}

package client

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/worker"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

const (
	// A node that has had to fetch a listing is taken to be walking a tree, as find
	// and du do, for as long as it lists each directory within walkGap of the last.
	walkGap = 20 * time.Millisecond
	// For each directory that it then lists, walkCredit more are listed before they
	// are asked for, leaving out those with more than maxEntriesAhead entries.
	walkCredit, maxEntriesAhead = 8, 512
	maxQueuedDirs               = 1024
)

// walk is a node's progress through a tree.
type walk struct {
	due      chan struct{} // signals that a call is worth making
	isListed func(block.Ino) bool

	mu      sync.Mutex
	stepped time.Time   // when it last listed a directory
	next    []block.Ino // a stack, since a walk takes the deepest first
	credit  int
}

// listed hears of each listing that a program asks for.
func (w *walk) listed(entries []*catalog.Entry, fetched bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.stepped) < walkGap {
		w.credit = min(w.credit+walkCredit, maxQueuedDirs)
	} else if w.next, w.credit = nil, 0; !fetched {
		return
	}
	w.stepped = time.Now()
	w.queue(entries)
	if w.fillsACall() || fetched && w.credit > 0 && len(w.next) > 0 {
		worker.Offer(w.due, struct{}{})
	}
}

// fillsACall reports whether a call would not be cut short for lack of credit. It needs w.mu.
func (w *walk) fillsACall() bool { return len(w.next) > 0 && w.credit >= proto.MaxDirsPerCall }

// queue adds the subdirectories among some entries. It needs w.mu.
func (w *walk) queue(entries []*catalog.Entry) {
	for _, e := range slices.Backward(entries) {
		if e.IsDir() && e.Children <= maxEntriesAhead && !w.isListed(e.Ino) {
			w.next = append(w.next, e.Ino)
		}
	}
	w.next = w.next[max(len(w.next)-maxQueuedDirs, 0):]
}

// take returns the directories for one call.
func (w *walk) take() (dirs []block.Ino) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.next) > 0 && len(dirs) < min(w.credit, proto.MaxDirsPerCall) {
		last := len(w.next) - 1
		if dir := w.next[last]; !w.isListed(dir) && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
		w.next = w.next[:last]
	}
	w.credit -= len(dirs)
	return dirs
}

// listedAhead hears of what such a call has found.
func (w *walk) listedAhead(entries []*catalog.Entry) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queue(entries)
	if w.fillsACall() {
		worker.Offer(w.due, struct{}{})
	}
}

// keepListingAhead is the worker that lists the queued directories. The walk itself
// will meet any failure, and report it.
func (c *Client) keepListingAhead(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.walk.due:
			c.listAhead(ctx, c.walk.take())
		}
	}
}

func (c *Client) listAhead(ctx context.Context, dirs []block.Ino) {
	if len(dirs) == 0 {
		return
	}
	fills := make([]*fill, len(dirs))
	for i := range dirs {
		fills[i] = c.cache.begin(nil)
	}
	pages, _ := call(ctx, c, proto.ListEachCall, dirs)
	var entries []*catalog.Entry
	for i, dir := range dirs {
		if i >= len(pages) || pages[i].More {
			c.cache.finish(fills[i], nil)
			continue
		}
		c.cache.finishListing(fills[i], dir, pages[i])
		entries = append(entries, pages[i].Entries()...)
	}
	c.walk.listedAhead(entries)
}

package fs

import (
	"context"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/fs/inodes"
	"github.com/blockfs/blockfs/fs/proc"
	"github.com/blockfs/blockfs/node/vfs"
	"github.com/blockfs/blockfs/node/write"
)

const (
	// maxPageWait bounds a request's wait for an invalidation, which may itself be waiting for that
	// request: a write keeps a page locked, and a truncation keeps dirty pages from being written.
	maxPageWait = time.Second
	// lockedPageWait is how long one page's invalidation is given before the page is taken to be locked.
	lockedPageWait = 100 * time.Millisecond
)

var pageSize = int64(os.Getpagesize())

// draftPages keeps the page caches of drafts right. The kernel writes through such a cache, so it
// goes stale in only three ways: the draft moves on to another base, it is changed by another path,
// or a page is read again while a write to it is on its way.
type draftPages struct {
	kernel *kernel
	drafts atomic.Int64 // len(byDraft), so that a mount with no such cache never takes mu

	mu      sync.Mutex
	byDraft map[*write.Draft][]*cachedDraft
}

// cachedDraft is the page cache of one inode that is bound to a draft.
type cachedDraft struct {
	inode   *inodes.Inode
	handles int           // those that use it; draftPages.mu guards this
	moves   atomic.Uint64 // write.Draft.Moves, when the cache was last right
	written atomic.Bool   // it has had a write, which it may show even if the draft has refused that
	filled  atomic.Bool   // it may have a page that the kernel would serve without asking
	fills   recentFills

	dropping atomic.Bool // dropLater is at work
}

func (c *cachedDraft) isAt(moves uint64) bool { return c.moves.Load() == moves }

// add records that a handle of a draft uses its inode's page cache, which has the bytes of some
// version or none. It reports whether the kernel may keep those. It needs the lock of the inode's DataPath.
func (p *draftPages) add(h *fileHandle, cached vfs.Content) (keep bool) {
	draft := h.file.Draft()
	moves := draft.Moves()
	c, isNew := p.join(h, moves)
	if !isNew {
		return c.isAt(moves)
	}
	keep = cached != 0 && cached == draft.Base() && !draft.Changed()
	if keep {
		c.filled.Store(true)
	} else { // the kernel would do this only when it gets to the reply, which a second open can overtake
		waitBriefly(func() { p.kernel.invalidatePages(h.inode.ID, wholeFile) })
	}
	return keep
}

func (p *draftPages) join(h *fileHandle, moves uint64) (c *cachedDraft, isNew bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c = p.find(h); c != nil {
		c.handles++
		return c, false
	}
	c = &cachedDraft{inode: h.inode, handles: 1}
	c.moves.Store(moves)
	p.byDraft[h.file.Draft()] = append(p.byDraft[h.file.Draft()], c)
	p.drafts.Store(int64(len(p.byDraft)))
	return c, true
}

// remove undoes add. It returns the version that the page cache is left with, or 0.
func (p *draftPages) remove(h *fileHandle) vfs.Content {
	draft := h.file.Draft()
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.find(h)
	if c.handles--; c.handles > 0 {
		return 0
	}
	if p.byDraft[draft] = slices.DeleteFunc(p.byDraft[draft], func(other *cachedDraft) bool { return other == c }); len(p.byDraft[draft]) == 0 {
		delete(p.byDraft, draft)
	}
	p.drafts.Store(int64(len(p.byDraft)))
	if base := draft.Base(); !draft.Changed() && !c.written.Load() && c.isAt(draft.Moves()) {
		return base
	}
	return 0
}

// find needs p.mu.
func (p *draftPages) find(h *fileHandle) *cachedDraft {
	for _, c := range p.byDraft[h.file.Draft()] {
		if c.inode == h.inode {
			return c
		}
	}
	return nil
}

// cacheOf returns the page cache of a handle's inode, or nil unless that holds a draft.
func (p *draftPages) cacheOf(h *fileHandle) *cachedDraft {
	if p.drafts.Load() == 0 {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.find(h)
}

func (p *draftPages) cachesOf(draft *write.Draft) []*cachedDraft {
	if p.drafts.Load() == 0 {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.byDraft[draft])
}

// locked follows the taking of a lock on a draft, which may be nil. It waits without limit, since the
// lock's holder must not read what the last one has replaced.
func (p *draftPages) locked(draft *write.Draft) {
	for _, c := range p.cachesOf(draft) {
		if moves := draft.Moves(); !c.isAt(moves) {
			p.dropAll(c, moves)
		}
	}
}

// refreshed follows any other call that may have moved a draft on to another base.
func (p *draftPages) refreshed(draft *write.Draft) {
	for _, c := range p.cachesOf(draft) {
		if moves := draft.Moves(); !c.isAt(moves) {
			waitBriefly(func() { p.dropAll(c, moves) })
		}
	}
}

// dropAll records the count only afterwards, so that no other caller takes the cache to be right too soon.
func (p *draftPages) dropAll(c *cachedDraft, moves uint64) {
	p.kernel.invalidatePages(c.inode.ID, wholeFile)
	c.moves.Store(moves)
}

// changed follows a change of a draft that has not gone through a page cache. The kernel itself
// drops the changed part from the inode that is given as except, if any.
func (p *draftPages) changed(draft *write.Draft, part byteRange, except *inodes.Inode) {
	p.refreshed(draft)
	for _, c := range p.cachesOf(draft) {
		if c.inode != except {
			p.showChange(c, draft, part)
		}
	}
}

// showChange drops a part that has been changed by another path from a page cache. If the draft may have
// grown, it tells the kernel the size first. A read beyond the old end would ask for that, but the kernel
// ignores the answer if another invalidation overtakes it, and would then cut the read short.
func (p *draftPages) showChange(c *cachedDraft, draft *write.Draft, part byteRange) {
	waitBriefly(func() {
		last, offset := make([]byte, 1), draft.Size()-1
		if offset >= part.offset && (part.length == toEnd || offset < part.offset+part.length) {
			if n, _ := draft.ReadAt(context.Background(), last, offset); n == 1 {
				p.kernel.storePages(c.inode.ID, offset, last)
			}
		}
		p.kernel.invalidatePages(c.inode.ID, part)
	})
}

// beginFill comes before a read into the page cache of a handle's inode. It reports whether that cache is a draft's.
func (p *draftPages) beginFill(h *fileHandle, part byteRange, thread proc.Thread) bool {
	c := p.cacheOf(h)
	if c != nil {
		c.filled.Store(true)
		c.fills.add(part, thread)
	}
	return c != nil
}

// writtenBack follows the write of a mapping's pages. The kernel holds those until the reply, and an
// invalidation that is under way may be what has sent them, so it waits for none of their own inode.
func (p *draftPages) writtenBack(h *fileHandle, part byteRange) {
	draft := h.file.Draft()
	for _, c := range p.cachesOf(draft) {
		c.written.Store(true)
		if moves := draft.Moves(); !c.isAt(moves) {
			p.dropLater(c, moves)
		}
		if c.inode != h.inode {
			p.showChange(c, draft, part)
		}
	}
}

func (p *draftPages) dropLater(c *cachedDraft, moves uint64) {
	if c.dropping.CompareAndSwap(false, true) {
		go func() {
			defer c.dropping.Store(false)
			p.dropAll(c, moves)
		}()
	}
}

// writtenThrough follows a thread's write that has gone through the page cache of a handle's inode.
// If it was misplaced, the draft has put it elsewhere than the kernel has.
func (p *draftPages) writtenThrough(h *fileHandle, part byteRange, thread proc.Thread, misplaced bool) {
	draft := h.file.Draft()
	for _, c := range p.cachesOf(draft) {
		c.written.Store(true)
		moves := draft.Moves()
		allStale := misplaced || !c.isAt(moves)
		switch {
		case c.inode != h.inode && allStale:
			p.showChange(c, draft, wholeFile)
			c.moves.Store(moves)
		case c.inode != h.inode:
			p.showChange(c, draft, part)
		default:
			if part.length >= pageSize {
				c.filled.Store(true)
			}
			if raced := c.fills.take(part, thread); allStale {
				p.dropDuringWrite(c, wholeFile, part)
				c.moves.Store(moves)
			} else if raced {
				p.dropDuringWrite(c, part, part)
			}
		}
	}
}

// dropDuringWrite drops a range that includes a write which has yet to be answered. If the write ends
// within a page that was not cached, the kernel keeps that locked until the reply, and then reads it
// afresh. Only the time that its invalidation takes can tell it from a cached page, which must go now.
func (p *draftPages) dropDuringWrite(c *cachedDraft, stale, write byteRange) {
	if !c.filled.Load() {
		return
	}
	id, lastPage := c.inode.ID, (write.offset+write.length-1)/pageSize*pageSize
	waitBriefly(func() {
		if stale.offset < lastPage {
			p.kernel.invalidatePages(id, byteRange{stale.offset, lastPage - stale.offset})
		}
		if stale.length == toEnd {
			p.kernel.invalidatePages(id, byteRange{lastPage + pageSize, toEnd})
		}
	})
	waitFor(lockedPageWait, func() { p.kernel.invalidatePages(id, byteRange{lastPage, pageSize}) })
}

func waitBriefly(work func()) { waitFor(maxPageWait, work) }

// waitFor leaves work to finish in the background if it takes longer than a limit.
func waitFor(limit time.Duration, work func()) {
	begun, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		close(begun)
		work()
	}()
	<-begun
	select {
	case <-done:
	case <-time.After(limit):
	}
}

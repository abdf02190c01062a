package fs

import (
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/fs/inodes"
	"github.com/blockfs/blockfs/node/vfs"
	"github.com/blockfs/blockfs/node/write"
)

// maxPageWait bounds a request's wait for an invalidation, which may itself be waiting for that
// request: a write keeps a page locked, and a truncation keeps dirty pages from being written.
const maxPageWait = time.Second

var pageSize = int64(os.Getpagesize())

// draftPages keeps the page caches of drafts right. The kernel writes through such a cache, so it
// goes stale in only two ways: the draft moves on to another base, or is changed by another path.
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
	base    atomic.Uint64 // the vfs.Content that the draft had as its base when the cache was last right
	written atomic.Bool   // it has had a write, which it may show even if the draft has refused that
}

func (c *cachedDraft) isOf(base vfs.Content) bool { return c.base.Load() == uint64(base) }

// add records that a handle of a draft uses its inode's page cache, which has the bytes of some
// version or none. It reports whether the kernel may keep those.
func (p *draftPages) add(h *fileHandle, cached vfs.Content) (keep bool) {
	draft := h.file.Draft()
	base := draft.Base()
	p.mu.Lock()
	defer p.mu.Unlock()
	if c := p.find(h); c != nil {
		c.handles++
		return c.isOf(base)
	}
	c := &cachedDraft{inode: h.inode, handles: 1}
	c.base.Store(uint64(base))
	p.byDraft[draft] = append(p.byDraft[draft], c)
	p.drafts.Store(int64(len(p.byDraft)))
	return cached != 0 && cached == base && !draft.Changed()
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
	if base := draft.Base(); !draft.Changed() && !c.written.Load() && c.isOf(base) {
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
		if base := draft.Base(); !c.isOf(base) {
			p.dropAll(c, base)
		}
	}
}

// refreshed follows any other call that may have moved a draft on to another base.
func (p *draftPages) refreshed(draft *write.Draft) {
	for _, c := range p.cachesOf(draft) {
		if base := draft.Base(); !c.isOf(base) {
			waitBriefly(func() { p.dropAll(c, base) })
		}
	}
}

// dropAll records the base only afterwards, so that no other caller takes the cache to be right too soon.
func (p *draftPages) dropAll(c *cachedDraft, base vfs.Content) {
	p.kernel.invalidatePages(c.inode.ID, wholeFile)
	c.base.Store(uint64(base))
}

// changed follows a change of a draft that has not gone through a page cache. The kernel itself
// drops the changed part from the inode that is given as except, if any.
func (p *draftPages) changed(draft *write.Draft, part byteRange, except *inodes.Inode) {
	p.refreshed(draft)
	for _, c := range p.cachesOf(draft) {
		if c.inode != except {
			waitBriefly(func() { p.kernel.invalidatePages(c.inode.ID, part) })
		}
	}
}

// writtenThrough follows a write that has gone through the page cache of a handle's inode. If
// it was misplaced, the draft has put it elsewhere than the kernel has.
//
// The kernel may keep the write's last page locked until the reply, so that page is dropped just afterwards.
func (p *draftPages) writtenThrough(h *fileHandle, part byteRange, misplaced bool) {
	draft := h.file.Draft()
	for _, c := range p.cachesOf(draft) {
		c.written.Store(true)
		base := draft.Base()
		allStale := misplaced || !c.isOf(base)
		switch {
		case c.inode != h.inode && allStale:
			waitBriefly(func() { p.dropAll(c, base) })
		case c.inode != h.inode:
			waitBriefly(func() { p.kernel.invalidatePages(c.inode.ID, part) })
		case allStale:
			lastPage := (part.offset + part.length - 1) / pageSize * pageSize
			waitBriefly(func() {
				if lastPage > 0 {
					p.kernel.invalidatePages(c.inode.ID, byteRange{0, lastPage})
				}
				p.kernel.invalidatePages(c.inode.ID, byteRange{lastPage + pageSize, toEnd})
			})
			go p.dropAll(c, base)
		}
	}
}

// waitBriefly leaves work to finish in the background if it takes longer than maxPageWait.
func waitBriefly(work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	select {
	case <-done:
	case <-time.After(maxPageWait):
	}
}

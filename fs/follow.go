package fs

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/blockfs/blockfs/fs/kcache"
	"github.com/blockfs/blockfs/node/files"
)

const (
	// followInterval is how often each open reader's file is looked at. A timer must do that,
	// since the node sees none of the reads that the kernel serves.
	followInterval = 200 * time.Millisecond
	// maxStatWait is how long an fstat waits for a reader to catch up.
	maxStatWait = 500 * time.Millisecond
)

// follower shows open readers what is added to their files, as tail -f needs.
type follower struct {
	handles *handleTable
	kernel  *kernel
	cache   *kcache.Cache
	log     *slog.Logger
	running atomic.Bool
}

// reading is the part of a read-only handle that follows its file.
type reading struct {
	growth *files.Growth // nil for a handle that writes

	mu       sync.Mutex
	attached bool
	attempt  *catchUp // the one that is under way, or nil
	warned   bool
}

// catchUp is one call of files.Growth.Advance, in the background.
type catchUp struct {
	cancel context.CancelFunc
	done   chan struct{}
}

// growthFor returns the Growth of a new handle. The handles of one version on one inode share
// theirs, as they share the inode's size and page cache. Earlier is nil for an inode's first.
func growthFor(opened *files.Handle, earlier *fileHandle) *files.Growth {
	switch {
	case opened.Writer() != nil:
		return nil
	case opened.Version() != nil && earlier != nil && earlier.reading.growth != nil:
		return earlier.reading.growth
	}
	return new(files.Growth)
}

// attach starts to follow for a handle that has been bound, unless it writes.
func (f *follower) attach(h *fileHandle) {
	r := &h.reading
	if r.growth == nil {
		return
	}
	r.growth.Join()
	r.mu.Lock()
	r.attached = true
	r.mu.Unlock()
	if f.running.CompareAndSwap(false, true) {
		go f.run()
	}
}

// detach undoes attach, after the handle has left its inode.
func (f *follower) detach(h *fileHandle) {
	r := &h.reading
	if r.growth == nil {
		return
	}
	r.mu.Lock()
	attempt := r.attempt
	r.attached = false
	r.mu.Unlock()
	if attempt != nil {
		attempt.cancel()
		<-attempt.done
	}
	r.growth.Leave()
}

// run returns once no file is open for reading, so that an idle node has no timer.
func (f *follower) run() {
	for {
		time.Sleep(followInterval)
		f.running.Store(false) // before the scan, so that a handle which it misses starts another run
		readers := f.handles.readers()
		for _, h := range readers {
			f.begin(h)
		}
		if len(readers) == 0 || !f.running.CompareAndSwap(false, true) {
			return
		}
	}
}

// await gives a handle a moment to catch up with its file.
func (f *follower) await(ctx context.Context, h *fileHandle) {
	if attempt := f.begin(h); attempt != nil {
		select {
		case <-attempt.done:
		case <-ctx.Done():
		case <-time.After(maxStatWait):
		}
	}
}

// begin starts a catch-up unless one is under way. It returns nil if the handle needs none.
func (f *follower) begin(h *fileHandle) *catchUp {
	r := &h.reading
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.attached && r.attempt == nil && r.growth.MayAdvance(h.file) {
		ctx, cancel := context.WithCancel(context.Background())
		r.attempt = &catchUp{cancel: cancel, done: make(chan struct{})}
		go f.advance(ctx, h)
	}
	return r.attempt
}

func (f *follower) advance(ctx context.Context, h *fileHandle) {
	r := &h.reading
	passthrough := h.reply.OpenFlags&fuse.FOPEN_PASSTHROUGH != 0
	grew, err := r.growth.Advance(ctx, h.file, files.Kernel{
		Passthrough: passthrough,
		Prepare: func(oldSize int64) {
			// The last page has been filled up with zeros. Even if this handle
			// bypasses the cache, its mappings and the inode's other handles may not.
			if !passthrough {
				f.kernel.invalidatePages(h.inode.ID, byteRange{oldSize, toEnd})
			}
		},
	})
	if grew {
		f.cache.InvalidateAttr(h.inode)
		f.raiseSize(ctx, h)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil && ctx.Err() == nil && !r.warned {
		r.warned = true
		f.log.Warn("an open reader cannot follow its file for now", "file", h.ino, "error", err)
	}
	r.attempt.cancel()
	close(r.attempt.done)
	r.attempt = nil
}

// raiseSize tells the kernel of a handle's new size. The reply to an fstat that is waiting cannot,
// since the kernel ignores that after an invalidation, and a mapping would then end too soon.
func (f *follower) raiseSize(ctx context.Context, h *fileHandle) {
	last, offset := make([]byte, 1), h.extent().Size-1
	// The size and the page cache of a draft that has writers are theirs, and the byte may not be.
	if draft := h.file.Draft(); offset < 0 || draft != nil && draft.IsShared() {
		return
	}
	if n, _ := h.readAt(ctx, last, offset); n == 1 { // after a failure, the next reply tells it
		f.kernel.storePages(h.inode.ID, offset, last)
	}
}

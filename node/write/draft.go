package write

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/publish"
	"github.com/blockfs/blockfs/node/vfs"
)

// kind says what publishes a draft, and who may write it.
type kind uint8

const (
	ordinary kind = iota // shared by the file's writers on this node, and published by their last close
	put                  // an atomic file: it has one writer in the cluster, and is all or nothing
	heldPut              // a put that only Commit publishes
)

// Draft is a file that is open for writing on this node.
type Draft struct {
	publisher *publish.Publisher
	tasks     *task.Group
	table     *table // that lists the draft
	id        vfs.Content
	file      block.Ino
	kind      kind

	// These say themselves which of their methods need mu.
	base    base
	flushes flushTracker
	live    live

	// These change under mu, but can be read without it.
	state       machine
	content     atomic.Pointer[publish.Content] // from the first change to the end
	passthrough atomic.Bool                     // the kernel writes the content's file itself
	mappable    atomic.Bool                     // a writer can also read, and so map the file
	syncedHere  atomic.Bool                     // the content has had an fsync that has not published it, and the catalog says so
	deferred    atomic.Pointer[deferredCreate]  // nil once the master has the file

	mu       sync.RWMutex
	claim    publish.Claim
	presence presence
	options  options
	pending  *publish.Pending // in state pending, and in failed if it could not be withdrawn
	failure  error            // why the draft failed
	writers  writerSet
	readers  readerSet
}

// options are what a draft has gathered about how it is to be published.
type options struct {
	level        block.Level
	levelChanged bool // the file has that level already, whether or not the draft is published
	ownLevel     bool // the level has been set on the file itself since the draft began
	fsynced      bool // a writer has synced the draft
	stopping     bool // the node is stopping, and its machine may be about to lose its power
	skipIfEmpty  bool // as in publish.Options
	needs        block.VersionID
}

// target needs d.mu.
func (d *Draft) target() publish.Target {
	return publish.Target{File: d.base.entry(), Level: d.options.level, OwnLevel: d.options.ownLevel}
}

// fail keeps the draft from ever being published, unless cause is nil. It needs d.mu.
func (d *Draft) fail(cause error) {
	if cause != nil {
		d.failure = cause
		d.state.on(aborted)
	}
}

// prepare makes the content a pending version. It returns nil with none pending if the
// file has been removed, or has a better version. It can return an error with one pending:
// see publish.Pending.Err. It needs d.mu.
func (d *Draft) prepare() error { return d.prepareWith(d.publishOptions()) }

// publishOptions needs d.mu.
func (d *Draft) publishOptions() publish.Options {
	o := d.options
	return publish.Options{Target: d.target(), Durable: o.fsynced || o.stopping, Fsynced: o.fsynced, SkipIfEmpty: o.skipIfEmpty, Needs: o.needs}
}

func (d *Draft) prepareWith(opts publish.Options) error {
	content := d.content.Load()
	if d.isAllOrNothing() {
		if err := content.Copy().CheckPassthroughWrites(); err != nil {
			return err
		}
	}
	version, err := d.publisher.Prepare(&d.claim, content, opts)
	switch {
	case err == nil:
		d.pending = version
		d.state.on(prepared)
		return version.Err
	case errors.Is(err, block.ErrNotFound):
		d.claim.Orphan()
		return nil
	case errors.Is(err, publish.ErrSkipped):
		return nil
	case errors.Is(err, proto.ErrLockLost):
		d.fail(err)
	}
	return err
}

// withdraw takes back the pending version, if there is one, because its close was not the
// last. If that fails, the version stays pending and the draft must not change. It needs d.mu.
func (d *Draft) withdraw() error {
	if d.pending == nil {
		return nil
	}
	undecided := d.flushes.noteNotLast()
	if err := d.publisher.Withdraw(&d.claim, d.content.Load(), d.pending, d.target(), undecided); err != nil {
		return err
	}
	d.pending = nil
	d.state.on(withdrawn)
	if undecided == 0 {
		d.flushes.resolve()
	}
	return nil
}

// isAllOrNothing reports whether a failed write fails the whole draft. A program that ignores
// the error must not publish half a put, or replace a memory-only block with a part. It needs d.mu.
func (d *Draft) isAllOrNothing() bool { return d.kind != ordinary || !d.options.level.Disk() }

// mustSync reports whether the draft's version has to survive a power cut. It needs d.mu.
func (d *Draft) mustSync() bool {
	return (d.options.fsynced || d.claim.FileSynced()) && d.options.level.Disk()
}

// changedExtent describes the draft's content. It reports false if there is none.
func (d *Draft) changedExtent() (vfs.Extent, bool) {
	content := d.content.Load()
	if content == nil {
		return vfs.Extent{}, false
	}
	size, modified, err := content.Stat()
	return vfs.Extent{Content: d.id, Size: size, Allocated: size, Modified: modified, Draft: true}, err == nil
}

// extent describes the draft's content, or its base if it has none.
func (d *Draft) extent() vfs.Extent {
	extent, ok := d.changedExtent()
	if !ok {
		extent = vfs.ExtentOf(d.base.entry())
		extent.Draft = true
	}
	return extent
}

// readAt fills p, or as much of it as lies before the end.
func (d *Draft) readAt(ctx context.Context, p []byte, offset int64) (int, error) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	switch content := d.content.Load(); {
	case content != nil:
		return content.ReadAt(ctx, p, offset)
	case d.readers.final != nil:
		return d.readers.final.ReadAt(ctx, p, offset)
	case d.base.isOpen():
		return d.base.version.ReadAt(ctx, p, offset)
	}
	return 0, block.ErrIO.Errorf("the draft has been lost")
}

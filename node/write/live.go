package write

import (
	"errors"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

const (
	// publishDelay is how long a write stays unpublished. It leaves half of a second for the
	// checkpoint and for readers to notice, and most files are closed before it ends.
	publishDelay = 500 * time.Millisecond
	// retryDelay follows a round that has failed.
	retryDelay = 2 * time.Second
	// maxUnaskedWork is the most bytes that a checkpoint reads for a file which nobody is watching,
	// unless it is appended to. A large copy is then not slowed, and needs no room for a second one.
	maxUnaskedWork = 16 << 20
	// pauseFactor is how many times its own length a checkpoint of more than that is followed by a pause.
	pauseFactor = 3
	// shortestTurn lets a node make some writes before it yields, and not only one.
	shortestTurn = 10 * time.Millisecond
	// stoppedAfter is how long after its last write a writer that does not append counts as
	// having stopped. To yield can cost it a copy of the file.
	stoppedAfter = 200 * time.Millisecond
	// demandTimeout bounds the master's wait for a round, and is well within that of its call.
	demandTimeout = proto.LeaseDuration / 2
)

var errLockInDoubt = block.ErrIO.Errorf("this node may have lost a lock that guards the file")

// live decides when an ordinary file that is still open is published. Its methods need
// Draft.mu, unless they say otherwise.
type live struct {
	draft     *Draft
	schedule  schedule
	published stamp // of the content at the last checkpoint
	lastWrite time.Time
	failing   bool // the last round failed, and that has been logged
}

// stamp changes when content does, even if the kernel writes it.
type stamp struct{ size, modified int64 }

func (l *live) init(d *Draft) {
	l.draft = d
	l.schedule.start = func() { d.tasks.Go(l.runRound) }
}

// noteWrite follows a change to the draft, or anything else that may let it be published.
func (l *live) noteWrite() {
	if l.draft.kind == ordinary {
		l.lastWrite = time.Now()
		l.schedule.request(routine, publishDelay)
	}
}

// runRound takes Draft.mu itself.
func (l *live) runRound() {
	d := l.draft
	for again := true; again; {
		awaited := d.flushes.last()
		d.awaitCloser(awaited)
		again = false
		_ = d.ifStillOpen(d.publisher.Life, func() error { // a draft that ends stops its schedule
			if f := d.flushes.last(); f != nil && f != awaited { // it came while the round waited for the lock
				again = true
			} else {
				l.schedule.run(func(wanted demand) error { return l.noteResult(l.meet(wanted)) })
			}
			return nil
		})
	}
}

// noteResult logs a failure once, and tries again. If that lasts, an fsync or the close reports it.
func (l *live) noteResult(err error) error {
	d := l.draft
	if err != nil && !l.failing && d.publisher.Life.Err() == nil {
		d.publisher.Log.Warn("cannot publish what has been written to an open file", "block", d.base.entry().Name, "error", err)
	}
	if l.failing = err != nil; l.failing {
		l.schedule.request(routine, retryDelay)
	}
	return err
}

// meet makes the checkpoint that some demands call for, if any.
func (l *live) meet(wanted demand) error {
	d := l.draft
	if state := d.state.get(); state != changed && state != pending || !d.isRecoverable() {
		return nil
	}
	if d.passthrough.Load() && d.writers.onlyGrow() { // only polling finds the kernel's writes
		defer l.schedule.request(routine, publishDelay)
	}
	switch {
	case wanted.has(turnWanted) && l.mayYield():
		return l.checkpoint(checkpoint{yield: true})
	case wanted.has(syncedRead) && d.syncedHere.Load():
		if d.publisher.Master.Locks.MayHaveLost() {
			return errLockInDoubt
		}
		return l.checkpoint(checkpoint{})
	case !l.hasNews() || !d.writers.onlyGrow():
		return nil
	case l.onlyAppends() || (l.work() <= maxUnaskedWork || wanted.has(lookedUp)) && l.hasRoom():
		return l.publishGrowth()
	}
	return l.fallBehind()
}

// mayYield reports whether the draft can go on from another node's version. One that began empty
// cannot, unless it is only appended to: its writer would overwrite what the other adds.
func (l *live) mayYield() bool {
	d := l.draft
	hasStopped := time.Since(l.lastWrite) >= stoppedAfter && !d.publisher.Master.Locks.MayHaveLost()
	return l.onlyAppends() || d.claim.IsExclusive() && d.writers.style() < rewrote && hasStopped
}

func (l *live) onlyAppends() bool {
	return !l.draft.passthrough.Load() && l.draft.writers.style() <= appended
}

func (l *live) stamp() stamp {
	extent, _ := l.draft.changedExtent()
	return stamp{extent.Size, extent.Modified}
}

// hasNews reports whether the draft differs from what other nodes see.
func (l *live) hasNews() bool {
	now := l.stamp()
	lastFailed := l.draft.pending != nil && l.draft.flushes.last() == nil
	return lastFailed || now != l.published && (now.size > 0 || !l.draft.BeganEmpty())
}

// work estimates how many bytes a checkpoint would read.
func (l *live) work() int64 {
	d, size := l.draft, l.stamp().size
	if d.writers.style() > grew || d.content.Load().IsCopiedToPublish(d.options.level) {
		return size
	}
	return size - d.base.entry().Version.Length()
}

// hasRoom reports whether a checkpoint would leave the draft room to double. A reader
// must not cost the writer its space, or other blocks their memory.
func (l *live) hasRoom() bool {
	d, size := l.draft, l.stamp().size
	if size <= block.ChunkSize || !d.content.Load().IsCopiedToPublish(d.options.level) {
		return true
	}
	usage := d.publisher.Store.Usage()
	room := usage.Free.Memory + usage.Cached.Memory
	if d.options.level.Disk() {
		room = usage.Free.Disk + usage.Cached.Disk
	}
	return room >= 2*size
}

// publishGrowth never replaces a version that another node has published meanwhile. Of two
// rewrites the last close wins, and until then the file has the other's bytes, whole.
func (l *live) publishGrowth() error {
	d := l.draft
	if d.claim.IsExclusive() {
		return l.checkpoint(checkpoint{})
	}
	if err := d.withdraw(); err != nil { // or the lookup could wait for this draft's release, which needs its lock
		return err
	}
	view, err := d.publisher.Master.Names.Lookup(d.publisher.Life, catalog.Self(d.file))
	if err != nil || view.BytesID != d.content.Load().Replaces() && view.Version.Size > 0 {
		return block.IgnoreNotFound(err)
	}
	if err = l.checkpoint(checkpoint{onlyOver: &view.Version.ID}); errors.Is(err, block.ErrExists) {
		return nil
	}
	return err
}

// fallBehind leaves the next checkpoint until another node looks the file up.
func (l *live) fallBehind() error {
	if err := l.draft.withdraw(); err != nil {
		return err
	}
	return l.draft.claim.SetBehind()
}

// checkpoint makes one, and pauses the schedule after one that is costly.
func (l *live) checkpoint(c checkpoint) error {
	d, began, before, work := l.draft, time.Now(), l.stamp(), l.work()
	// A draft whose checkpoint is a copy would have to be copied back for the next write.
	c.draft, c.release = d, c.yield || l.onlyAppends() && !d.content.Load().IsCopiedToPublish(d.options.level)
	published, err := c.run()
	if work > maxUnaskedWork {
		l.schedule.pause(pauseFactor * time.Since(began))
	}
	if published {
		if l.published = l.stamp(); d.passthrough.Load() { // the kernel may have written meanwhile
			l.published = before
		}
	}
	return err
}

// publishClosed publishes what a writer has closed, although others keep the draft open.
func (l *live) publishClosed() error {
	d := l.draft
	switch {
	case !d.isRecoverable() || d.failure != nil || !l.hasNews():
		return nil
	case d.passthrough.Load() && l.work() > maxUnaskedWork:
		return l.fallBehind()
	}
	return l.checkpoint(checkpoint{atClose: true})
}

// PublishAppends follows a close of an appender's descriptor. If the draft has other writers, its
// last close may be far off, so what has been appended is published now.
func (w *Writer) PublishAppends() error {
	if !w.access.Append {
		return nil
	}
	d := w.draft
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.writers.open) == 1 || !w.hasWritten() || d.writers.style() == rewrote {
		return nil
	}
	return d.live.publishClosed()
}

// CatchUp answers the master, which is looking up a file for another node.
func (s *Drafts) CatchUp(file block.Ino) {
	if d := s.table.get(file); d != nil {
		d.live.schedule.request(lookedUp, 0).endsWithin(demandTimeout)
	}
}

// Yield answers the master, which has another node waiting for a file's turn.
func (s *Drafts) Yield(file block.Ino) {
	if d := s.table.get(file); d != nil {
		d.live.schedule.request(turnWanted, shortestTurn)
	}
}

// PublishSynced answers the master, which has another node opening a file that is marked with this one.
func (s *Drafts) PublishSynced(file block.Ino) (proto.SyncState, error) {
	state, err := s.SyncState(file)
	if d := s.table.get(file); d != nil && state == proto.DraftOpen {
		switch r := d.live.schedule.request(syncedRead, 0); {
		case !r.endsWithin(demandTimeout):
			return 0, block.ErrBusy.Errorf("what has been synced is still being published")
		case r.err != nil:
			return proto.DraftUnpublished, nil
		}
	} else if state != proto.DraftOpen {
		return state, err
	}
	return s.SyncState(file) // the draft may have ended instead
}

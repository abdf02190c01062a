package write

import (
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/internal/block"
)

// flush is a close that may have been a draft's last. It can be examined without the
// draft's lock, since whoever holds that may be waiting for the master that is asking.
type flush struct {
	id      uint64
	writers []*Writer // all that the draft had

	// These are set before answered is.
	answeredAt time.Time
	size       int64
	sums       block.Sums // of the content, or nil if this flush did not read it

	answered atomic.Bool   // until then its close cannot have returned
	followed atomic.Bool   // by a write or an open, so another close will come
	resolved chan struct{} // closed when the draft has ended, or has no more use for this flush
	timer    atomic.Pointer[time.Timer]
}

func (f *flush) answer() {
	f.answeredAt = time.Now()
	f.answered.Store(true)
}

func (f *flush) resolvedWithin(timeout time.Duration) bool {
	select {
	case <-f.resolved:
		return true
	case <-time.After(timeout):
		return false
	}
}

// flushTracker remembers a draft's latest flush, for as long as it may have been the last
// close. Any goroutine may read it, but only one that holds Draft.mu may change it.
type flushTracker struct {
	latest atomic.Pointer[flush]
	early  atomic.Bool // a flush that was taken for the last close has proved not to be
}

// last returns nil if no flush is in question.
func (t *flushTracker) last() *flush { return t.latest.Load() }

// begin records a flush, in place of any other.
func (t *flushTracker) begin(id uint64, writers []*Writer, size int64) *flush {
	f := &flush{id: id, writers: writers, size: size, resolved: make(chan struct{})}
	t.replace(f)
	return f
}

// resolve forgets the latest flush, and wakes those who wait to hear about it.
func (t *flushTracker) resolve() { t.replace(nil) }

func (t *flushTracker) replace(next *flush) {
	if f := t.latest.Swap(next); f != nil {
		close(f.resolved)
		if timer := f.timer.Load(); timer != nil {
			timer.Stop()
		}
	}
}

// expectAnother notes that another close is sure to come. The latest flush is still
// remembered if its version is pending, so that the master can have that withdrawn.
func (t *flushTracker) expectAnother(versionPending bool) {
	if f := t.last(); f != nil && versionPending {
		f.followed.Store(true)
	} else {
		t.resolve()
	}
}

// noteNotLast comes before the latest flush's version is withdrawn. Unless another close is
// sure to come, it returns the flush's id, since the master must go on asking about it. Else it returns 0.
func (t *flushTracker) noteNotLast() (undecided uint64) {
	t.early.Store(true)
	if f := t.last(); f != nil && !f.followed.Load() {
		return f.id
	}
	return 0
}

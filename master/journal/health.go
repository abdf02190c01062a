package journal

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// maxDiskCall is how long a call to the disk may take before the disk counts as hung.
const maxDiskCall = 3 * time.Second

var errDiskHung = errors.New("the disk of the state directory does not answer")

// health says whether a journal can work. All of its parts share one.
type health struct {
	// intact ends when the journal breaks. Its cause is the first failure.
	intact context.Context
	fail   context.CancelCauseFunc
	// running ends when the journal breaks, or is interrupted or closed.
	running context.Context
	stop    context.CancelFunc

	disk diskWatch
}

func newHealth() *health {
	h := &health{}
	h.intact, h.fail = context.WithCancelCause(context.Background())
	h.running, h.stop = context.WithCancel(h.intact)
	return h
}

// stopped returns why the journal no longer runs, or nil.
func (h *health) stopped() error {
	switch {
	case h.running.Err() == nil:
		return nil
	case h.intact.Err() != nil:
		return context.Cause(h.intact)
	}
	return errClosed
}

// silenced returns why the journal must not talk to other masters now, or nil.
func (h *health) silenced() error {
	if h.disk.isHung() {
		return errDiskHung
	}
	return h.stopped()
}

// diskWatch times the calls to the journal's disk that are under way.
type diskWatch struct {
	mu    sync.Mutex
	began []time.Time // oldest first
}

// during makes a call, and times it.
func (w *diskWatch) during(call func() error) error {
	defer w.end(w.begin())
	return call()
}

func (w *diskWatch) begin() time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	w.began = append(w.began, now)
	return now
}

func (w *diskWatch) end(began time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	i := slices.Index(w.began, began)
	w.began = slices.Delete(w.began, i, i+1)
}

func (w *diskWatch) isHung() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.began) > 0 && time.Since(w.began[0]) > maxDiskCall
}

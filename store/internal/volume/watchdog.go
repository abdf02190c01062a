package volume

import (
	"sync"
	"time"
)

const (
	// HangTimeout is how long a call may go unanswered before its disk counts as hung.
	HangTimeout = 5 * time.Second
	// hangPoll is how often Await looks at whether the disk has hung.
	hangPoll = 100 * time.Millisecond
)

// Watchdog knows how long the calls to one disk have been under way. Syncs of copies are
// not timed, since a large one is slow on a healthy disk too. The zero value is ready for use.
type Watchdog struct {
	mu      sync.Mutex
	lastID  uint64
	started map[uint64]time.Time
}

// Time makes a call, and counts the disk as hung while that is overdue.
func (w *Watchdog) Time(call func() error) error {
	defer w.end(w.begin())
	return call()
}

func (w *Watchdog) begin() (id uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.started == nil {
		w.started = map[uint64]time.Time{}
	}
	w.lastID++
	w.started[w.lastID] = time.Now()
	return w.lastID
}

func (w *Watchdog) end(id uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.started, id)
}

// Hung reports whether a call has been under way for HangTimeout.
func (w *Watchdog) Hung() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, started := range w.started {
		if time.Since(started) >= HangTimeout {
			return true
		}
	}
	return false
}

// Await returns when some work on the disk is done, or the disk has hung.
func (w *Watchdog) Await(done <-chan struct{}) {
	polls := time.NewTicker(hangPoll)
	defer polls.Stop()
	for !w.Hung() {
		select {
		case <-done:
			return
		case <-polls.C:
		}
	}
}

// UnlessHung does work on the disk for a caller who must not hang with it. The work goes
// on in the background if the disk hangs, and is skipped if the disk is hung already.
func (w *Watchdog) UnlessHung(work func()) {
	if w.Hung() {
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	w.Await(done)
}

package store

import (
	"sync"
	"time"
)

const (
	// A disk that has not answered a call for this long counts as hung.
	hangTimeout = 5 * time.Second
	// hangPoll is how often a wait for a disk looks at whether it has hung.
	hangPoll = 100 * time.Millisecond
)

// callTimer knows how long the calls to one disk have been under way. Syncs of
// copies are left out, since a large one is slow on a healthy disk too.
type callTimer struct {
	mu      sync.Mutex
	last    uint64
	started map[uint64]time.Time
}

// time makes a call.
func (t *callTimer) time(call func() error) error {
	t.mu.Lock()
	if t.started == nil {
		t.started = map[uint64]time.Time{}
	}
	t.last++
	id := t.last
	t.started[id] = time.Now()
	t.mu.Unlock()
	defer func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.started, id)
	}()
	return call()
}

// hung reports whether a call has been under way for hangTimeout.
func (t *callTimer) hung() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, started := range t.started {
		if time.Since(started) >= hangTimeout {
			return true
		}
	}
	return false
}

// await returns when some work on the disk is done, or the disk has hung.
func (t *callTimer) await(done <-chan struct{}) {
	polls := time.NewTicker(hangPoll)
	defer polls.Stop()
	for !t.hung() {
		select {
		case <-done:
			return
		case <-polls.C:
		}
	}
}

// unlessHung does work on the disk for a caller who must not hang with it. The
// work goes on in the background if the disk hangs, and is skipped if it already has.
func (t *callTimer) unlessHung(work func()) {
	if t.hung() {
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	t.await(done)
}

package client

import (
	"context"
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/worker"
)

// probe takes a reading that may hang, as a disk or the kernel can, on a goroutine of
// its own. Those who want the reading choose how long to wait for it.
type probe[T any] struct {
	read func() T
	due  chan struct{}

	mu     sync.Mutex
	latest T
	began  time.Time     // of the reading under way, or zero
	next   chan struct{} // closed when the next reading to begin has ended
}

func newProbe[T any](read func() T) *probe[T] {
	return &probe[T]{read: read, due: make(chan struct{}, 1), latest: read(), next: make(chan struct{})}
}

// run is the worker that takes the readings.
func (p *probe[T]) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.due:
		}
		p.mu.Lock()
		done := p.next
		p.began, p.next = time.Now(), make(chan struct{})
		p.mu.Unlock()

		reading := p.read()

		p.mu.Lock()
		p.latest, p.began = reading, time.Time{}
		p.mu.Unlock()
		close(done)
	}
}

// refresh asks for a new reading, and reports whether it came in time. It does not
// wait at all behind one that has already taken longer than that.
func (p *probe[T]) refresh(stop <-chan struct{}, patience time.Duration) bool {
	p.mu.Lock()
	done := p.next
	p.mu.Unlock()
	worker.Offer(p.due, struct{}{})
	if _, busyFor := p.last(); busyFor > patience {
		return false
	}
	select {
	case <-done:
		return true
	case <-stop:
	case <-time.After(patience):
	}
	return false
}

// last returns the latest reading, and how long the next has been under way.
func (p *probe[T]) last() (reading T, busyFor time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.began.IsZero() {
		busyFor = time.Since(p.began)
	}
	return p.latest, busyFor
}

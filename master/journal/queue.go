package journal

import (
	"slices"
	"sync"
)

// queue passes items to a function in order, in batches, one batch at a time. It has a goroutine
// for that, but a caller can do the work itself: waking a goroutine takes longer than a small
// batch does. Its users bound its length: Raft limits both the uncommitted entries and the
// messages in flight.
type queue[T any] struct {
	process func([]T) // must not keep the slice
	// isQuick says whether a caller may process a batch. If it is nil, any may.
	isQuick func([]T) bool
	wakeUp  chan struct{}

	mu     sync.Mutex
	idle   sync.Cond
	items  []T
	spare  []T  // the memory of the last batch
	busy   bool // some goroutine is bound to process the items
	closed bool
}

// newQueue returns a queue that must be closed.
func newQueue[T any](process func([]T)) *queue[T] {
	q := &queue[T]{process: process, wakeUp: make(chan struct{}, 1)}
	q.idle.L = &q.mu
	go func() {
		for range q.wakeUp {
			for more := true; more; {
				batch := q.take()
				q.process(batch)
				more = q.finish(batch, nil)
			}
		}
	}()
	return q
}

// push adds an item, and never blocks. A closed queue drops it.
func (q *queue[T]) push(item T) {
	q.hold(item)
	q.wake()
}

// hold adds an item that can wait for the next batch, and reports whether it is the first.
func (q *queue[T]) hold(item T) (first bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.closed {
		q.items = append(q.items, item)
	}
	return len(q.items) == 1
}

// wake has the queue's goroutine process the items, if there are any.
func (q *queue[T]) wake() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.busy && len(q.items) > 0 {
		q.busy = true
		q.wakeUp <- struct{}{} // it has room, since only a busy queue is woken
	}
}

// processAfter calls a function, and then processes one batch on the caller's goroutine, unless
// another is already at work.
func (q *queue[T]) processAfter(produce func()) {
	claimed := q.claim()
	produce()
	if !claimed {
		return
	}
	var left []T
	batch := q.take()
	if len(batch) > 0 && (q.isQuick == nil || q.isQuick(batch)) {
		q.process(batch)
	} else {
		left = batch
	}
	if q.finish(batch, left) {
		q.wakeUp <- struct{}{}
	}
}

// flush processes the items that are held, as processAfter does.
func (q *queue[T]) flush() { q.processAfter(func() {}) }

func (q *queue[T]) claim() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.busy || q.closed {
		return false
	}
	q.busy = true
	return true
}

func (q *queue[T]) take() (batch []T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	batch, q.items, q.spare = q.items, q.spare, nil
	return batch
}

// finish ends a batch, and puts back what is left of it. It reports whether there are more items.
// If not, the queue is idle again.
func (q *queue[T]) finish(batch, left []T) (more bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.items = slices.Insert(q.items, 0, left...)
	clear(batch)
	q.spare, q.busy = batch[:0], len(q.items) > 0
	q.idle.Broadcast()
	return q.busy
}

// close refuses new items, and waits until the others have been processed.
func (q *queue[T]) close() {
	q.wake()
	q.mu.Lock()
	defer q.mu.Unlock()
	wasOpen := !q.closed
	q.closed = true
	for q.busy {
		q.idle.Wait()
	}
	if q.items = nil; wasOpen {
		close(q.wakeUp)
	}
}

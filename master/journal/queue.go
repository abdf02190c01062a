package journal

import "sync"

// queue passes items to a function in order, in batches, one batch at a time. It has a
// goroutine only while it has items. Its users bound its length: Raft limits both the
// uncommitted entries and the messages in flight.
type queue[T any] struct {
	process func([]T) // must not keep the slice

	mu     sync.Mutex
	idle   sync.Cond
	items  []T
	spare  []T  // the memory of the last batch
	busy   bool // some goroutine is bound to process the items
	closed bool
}

func newQueue[T any](process func([]T)) *queue[T] {
	q := &queue[T]{process: process}
	q.idle.L = &q.mu
	return q
}

// push adds an item, and never blocks. A closed queue drops it.
func (q *queue[T]) push(item T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return
	}
	q.items = append(q.items, item)
	if !q.busy {
		q.busy = true
		go q.run()
	}
}

// processAfter calls a function, and then processes what that has pushed on the caller's own
// goroutine, unless another is already at work. This saves waking a goroutine, which takes
// longer than a small batch does.
func (q *queue[T]) processAfter(produce func()) {
	claimed := q.claim()
	produce()
	if claimed && q.processBatch() {
		go q.run()
	}
}

func (q *queue[T]) claim() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.busy || q.closed {
		return false
	}
	q.busy = true
	return true
}

func (q *queue[T]) run() {
	for more := true; more; {
		more = q.processBatch()
	}
}

// processBatch reports whether more items have come. If not, the queue is idle again.
func (q *queue[T]) processBatch() (more bool) {
	batch := q.take()
	if len(batch) > 0 {
		q.process(batch)
	}
	clear(batch)

	q.mu.Lock()
	defer q.mu.Unlock()
	q.spare, q.busy = batch[:0], len(q.items) > 0
	q.idle.Broadcast()
	return q.busy
}

func (q *queue[T]) take() (batch []T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	batch, q.items, q.spare = q.items, q.spare, nil
	return batch
}

// close refuses new items, and waits until the others have been processed.
func (q *queue[T]) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	for q.busy {
		q.idle.Wait()
	}
}

package client

import (
	"sync"

	"github.com/blockfs/blockfs/internal/worker"
	"github.com/blockfs/blockfs/master/proto"
)

// maxWaiterCalls bounds the calls under way for waiting requests, each of which takes
// a connection. After a failover all of them are made again at once.
const maxWaiterCalls = 8

// lockWaits is the node's requests for locks that the master may have queued.
type lockWaits struct {
	queued chan struct{} // signals that the master has queued one
	calls  chan struct{} // a semaphore

	mu    sync.Mutex
	ready map[proto.LockTicket]chan struct{}
}

func newLockWaits() *lockWaits {
	return &lockWaits{
		queued: make(chan struct{}, 1),
		calls:  make(chan struct{}, maxWaiterCalls),
		ready:  map[proto.LockTicket]chan struct{}{},
	}
}

// add returns a channel that signals when a request has left the master's queue.
func (w *lockWaits) add(ticket proto.LockTicket) <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ready[ticket] = make(chan struct{}, 1)
	return w.ready[ticket]
}

func (w *lockWaits) remove(ticket proto.LockTicket) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.ready, ticket)
}

func (w *lockWaits) isEmpty() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.ready) == 0
}

func (w *lockWaits) wake(tickets []proto.LockTicket) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, ticket := range tickets {
		worker.Offer(w.ready[ticket], struct{}{}) // the channel is nil if the request has ended
	}
}

// takeTurn waits until another call may be made.
func (w *lockWaits) takeTurn() (done func()) {
	w.calls <- struct{}{}
	return func() { <-w.calls }
}

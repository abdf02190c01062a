package client

import (
	"context"
	"sync"

	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/master/client/session"
	"github.com/blockfs/blockfs/master/proto"
)

// maxWaiterCalls bounds the lock calls under way for waiting requests. Each takes a
// connection, and after a failover all the requests are repeated at once.
const maxWaiterCalls = 8

// lockWaiters is the node's requests that wait in the leader's queue for a lock. No call
// stays open for each. Instead one goroutine asks the leader whose turn has come.
type lockWaiters struct {
	queued chan struct{} // tells run that the leader has queued a request
	calls  chan struct{} // a semaphore of maxWaiterCalls

	mu    sync.Mutex
	ready map[proto.LockTicket]chan struct{}
}

func newLockWaiters() *lockWaiters {
	return &lockWaiters{
		queued: make(chan struct{}, 1),
		calls:  make(chan struct{}, maxWaiterCalls),
		ready:  map[proto.LockTicket]chan struct{}{},
	}
}

// run polls the leader while any request waits, until the context ends. If the link fails
// it stops polling. The requests are then repeated on the next link, and start it again.
func (w *lockWaiters) run(ctx context.Context, s *session.Session) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.queued:
		}
		for l := s.Current(); l != nil && ctx.Err() == nil && !w.isEmpty(); {
			tickets, err := session.CallOnce(l, proto.ReadyLocksCall, proto.CallTimeout, proto.None{})
			if err != nil {
				l.End()
				break
			}
			w.wake(tickets)
		}
	}
}

// add returns a channel that signals when a request has left the leader's queue.
func (w *lockWaiters) add(ticket proto.LockTicket) <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ready[ticket] = make(chan struct{}, 1)
	return w.ready[ticket]
}

func (w *lockWaiters) remove(ticket proto.LockTicket) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.ready, ticket)
}

func (w *lockWaiters) isEmpty() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.ready) == 0
}

func (w *lockWaiters) wake(tickets []proto.LockTicket) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, ticket := range tickets {
		task.Offer(w.ready[ticket], struct{}{}) // the channel is nil if the request has ended
	}
}

// startPolling is called each time the leader has queued a request.
func (w *lockWaiters) startPolling() { task.Offer(w.queued, struct{}{}) }

// beginCall waits until fewer than maxWaiterCalls are under way. endCall must follow.
func (w *lockWaiters) beginCall() { w.calls <- struct{}{} }
func (w *lockWaiters) endCall()   { <-w.calls }

package master

import (
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/sessions"
)

// callNode calls a node whose handler may hang on a disk, and gives up at the timeout or
// when the node's session ends. It does so even for the leader's own node, where wire
// would run the handler on this goroutine with no timeout.
func callNode[Req, Rep any](e *wire.Endpoint, s *sessions.Session, call wire.Method[Req, Rep], timeout time.Duration, req Req) (Rep, error) {
	ctx, addr := s.Context(), s.Node.Addr
	if addr != e.Addr() {
		return call.CallContext(ctx, e, addr, timeout, req)
	}
	var result, zero Rep
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = call.CallContext(ctx, e, addr, timeout, req)
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return zero, block.ErrUnreachable.Errorf("the call was given up")
	case <-time.After(timeout):
		return zero, block.ErrUnreachable.Errorf("no answer within %s", timeout)
	}
}

// diskTimeout is the timeout of a call in which a node reads or writes so many bytes.
func diskTimeout(bytes int64) time.Duration {
	const slowestRate = 1 << 20 // bytes a second
	return time.Minute + time.Duration(bytes/slowestRate)*time.Second
}

// nodeQueues has a queue of work for each node, so that a slow node holds up no other.
// A node has a key for as long as a goroutine is working on its queue. term.mu guards it.
type nodeQueues[T any] map[*sessions.Session][]T

// push appends to a node's queue. If it returns true, the caller must start the goroutine.
func (q nodeQueues[T]) push(s *sessions.Session, item T) (needsWorker bool) {
	queue, working := q[s]
	q[s] = append(queue, item)
	return !working
}

// pop removes and returns up to n items from the front of a node's queue.
func (q nodeQueues[T]) pop(s *sessions.Session, n int) []T {
	front := q[s][:min(len(q[s]), n)]
	q[s] = q[s][len(front):]
	return front
}

// stopIfEmpty reports whether a node's queue is empty. If so, its goroutine must return.
func (q nodeQueues[T]) stopIfEmpty(s *sessions.Session) bool {
	if len(q[s]) > 0 {
		return false
	}
	delete(q, s)
	return true
}

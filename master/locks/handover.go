package locks

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/sessions"
)

// MaxHandOvers bounds how many waiting requests are granted in one go. The call that
// each of them then repeats grants more.
const MaxHandOvers = 16

// handOver gives a file's waiting requests the locks that are now free, in order of
// arrival. Their nodes hear of that through TakeReady, and repeat the requests.
func (t *Table) handOver(file block.Ino) {
	for handed, before := 0, -1; handed > before; {
		before = handed
		for _, w := range t.queue.candidates(file, t.held.ranges[file]) {
			if _, blocked := t.blocker(w.want); blocked {
				continue
			}
			if t.held.ranges.HasRoomFor(w.want) { // or else the repeated request is refused
				t.held.set(w.want)
			}
			t.queue.finish(w)
			if handed++; handed == MaxHandOvers {
				return
			}
		}
	}
}

// ReadySignal returns a channel that gets a value when TakeReady may have tickets for
// the caller.
func (t *Table) ReadySignal(caller sessions.Caller) (<-chan struct{}, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := caller.Check(); err != nil {
		return nil, err
	}
	return t.queue.of(caller.Node.ID).signal, nil
}

// TakeReady returns the tickets of the caller's requests that have left the queue since
// the last call.
func (t *Table) TakeReady(caller sessions.Caller) (ready []proto.LockTicket, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := caller.Check(); err != nil {
		return nil, err
	}
	waiters := t.queue.of(caller.Node.ID)
	ready, waiters.ready = waiters.ready, nil
	return ready, nil
}

// Waiting returns how many requests are in the queue, so that a test can wait for them.
func (t *Table) Waiting() (count int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, node := range t.queue.nodes {
		count += len(node.waiting)
	}
	return count
}

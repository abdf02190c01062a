package locks

import (
	"cmp"
	"container/list"
	"maps"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/master/proto"
)

// maxWaiters bounds the requests that one node can have waiting.
const maxWaiters = 1 << 16

var errTooManyWaiters = block.ErrTooManyLocks.Errorf("%d requests on this node are already waiting for locks", maxWaiters)

// queue holds the requests that wait for locks. No call stays open for a request while
// it waits: one call from each node hears of all that have left the queue.
type queue struct {
	files    map[block.Ino]*fileWaiters
	nodes    map[block.NodeID]*nodeWaiters
	arrivals uint64
}

// waiter is one request in the queue.
type waiter struct {
	want    proto.Lock
	node    *nodeWaiters
	ticket  proto.LockTicket
	arrival uint64
	place   *list.Element // in its line
}

// nodeWaiters is the requests of one node's epoch.
type nodeWaiters struct {
	waiting map[proto.LockTicket]*waiter
	ready   []proto.LockTicket // have left the queue, and the node has not been told
	signal  chan struct{}      // holds a value when ready may have some
}

// fileWaiters is the requests that wait on one file. Those that differ only in their
// owner share a line, since what blocks the first blocks the rest too. The exception is
// an owner that has locks on the file, which do not block it; byOwner finds those.
type fileWaiters struct {
	lines   map[proto.Lock]*list.List
	byOwner map[proto.LockOwner]map[*waiter]struct{}
}

func newQueue() queue {
	return queue{files: map[block.Ino]*fileWaiters{}, nodes: map[block.NodeID]*nodeWaiters{}}
}

func (q *queue) of(node block.NodeID) *nodeWaiters {
	if q.nodes[node] == nil {
		q.nodes[node] = &nodeWaiters{waiting: map[proto.LockTicket]*waiter{}, signal: make(chan struct{}, 1)}
	}
	return q.nodes[node]
}

// add queues a request, unless its node has too many already.
func (q *queue) add(want proto.Lock, ticket proto.LockTicket) (added bool) {
	node := q.of(want.Owner.Node)
	if len(node.waiting)+len(node.ready) >= maxWaiters {
		return false
	}
	f, line := q.files[want.File], want.Anonymous()
	if f == nil {
		f = &fileWaiters{lines: map[proto.Lock]*list.List{}, byOwner: map[proto.LockOwner]map[*waiter]struct{}{}}
		q.files[want.File] = f
	}
	if f.lines[line] == nil {
		f.lines[line] = list.New()
	}
	if f.byOwner[want.Owner] == nil {
		f.byOwner[want.Owner] = map[*waiter]struct{}{}
	}
	q.arrivals++
	w := &waiter{want: want, node: node, ticket: ticket, arrival: q.arrivals}
	w.place = f.lines[line].PushBack(w)
	f.byOwner[want.Owner][w] = struct{}{}
	node.waiting[ticket] = w
	return true
}

func (q *queue) remove(w *waiter) {
	f, line := q.files[w.want.File], w.want.Anonymous()
	delete(w.node.waiting, w.ticket)
	f.lines[line].Remove(w.place)
	if f.lines[line].Len() == 0 {
		delete(f.lines, line)
	}
	delete(f.byOwner[w.want.Owner], w)
	if len(f.byOwner[w.want.Owner]) == 0 {
		delete(f.byOwner, w.want.Owner)
	}
	if len(f.lines) == 0 {
		delete(q.files, w.want.File)
	}
}

// cancel removes a request, if it is still waiting.
func (q *queue) cancel(node block.NodeID, ticket proto.LockTicket) {
	if w := q.of(node).waiting[ticket]; w != nil {
		q.remove(w)
	}
}

// cancelAll removes all of a node's requests.
func (q *queue) cancelAll(node block.NodeID) {
	if waiters := q.nodes[node]; waiters != nil {
		for _, w := range waiters.waiting {
			q.remove(w)
		}
		delete(q.nodes, node)
	}
}

// finish removes a request, and has its node told.
func (q *queue) finish(w *waiter) {
	q.remove(w)
	w.node.ready = append(w.node.ready, w.ticket)
	task.Offer(w.node.signal, struct{}{})
}

// candidates returns, oldest first, the requests that could be next to get a lock on a
// file, given the locks that it has.
func (q *queue) candidates(file block.Ino, held []proto.Lock) (next []*waiter) {
	f := q.files[file]
	if f == nil {
		return nil
	}
	for _, line := range f.lines {
		next = append(next, line.Front().Value.(*waiter))
	}
	seen := map[proto.LockOwner]bool{}
	for _, lock := range held {
		if waiters := f.byOwner[lock.Owner]; waiters != nil && !seen[lock.Owner] {
			next, seen[lock.Owner] = slices.AppendSeq(next, maps.Keys(waiters)), true
		}
	}
	slices.SortFunc(next, func(a, b *waiter) int { return cmp.Compare(a.arrival, b.arrival) })
	return slices.Compact(next)
}

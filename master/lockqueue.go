package master

import (
	"cmp"
	"container/list"
	"maps"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/worker"
	"github.com/blockfs/blockfs/master/proto"
)

// maxLockWaiters bounds the requests that one node can have waiting.
const maxLockWaiters = 1 << 16

// lockWaiter is a request that waits for a lock. No call is open for it meanwhile.
type lockWaiter struct {
	want    proto.Lock
	node    *nodeWaiters
	ticket  proto.LockTicket
	arrival uint64
	place   *list.Element
}

// nodeWaiters is the waiting requests of one node's epoch.
type nodeWaiters struct {
	waiting map[proto.LockTicket]*lockWaiter
	ready   []proto.LockTicket // have left the queue, which the node is yet to hear
	news    chan struct{}      // holds a value when ready may have some
}

// fileWaiters is the requests that wait on one file. Those that differ only in
// their owner share a line, since what blocks the first blocks the rest too. The
// exception is an owner that has locks on the file, which do not block it.
type fileWaiters struct {
	lines   map[proto.Lock]*list.List
	byOwner map[proto.LockOwner]map[*lockWaiter]struct{}
}

// lockQueue holds the requests that wait for locks. Master.mu guards it.
type lockQueue struct {
	files    map[block.Ino]*fileWaiters
	nodes    map[block.NodeID]*nodeWaiters
	arrivals uint64
}

func newLockQueue() lockQueue {
	return lockQueue{files: map[block.Ino]*fileWaiters{}, nodes: map[block.NodeID]*nodeWaiters{}}
}

func (q *lockQueue) of(node block.NodeID) *nodeWaiters {
	if q.nodes[node] == nil {
		q.nodes[node] = &nodeWaiters{waiting: map[proto.LockTicket]*lockWaiter{}, news: make(chan struct{}, 1)}
	}
	return q.nodes[node]
}

func (q *lockQueue) add(want proto.Lock, ticket proto.LockTicket) error {
	node := q.of(want.Owner.Node)
	if len(node.waiting)+len(node.ready) >= maxLockWaiters {
		return block.ErrTooManyLocks.Errorf("%d requests on this node are already waiting for locks", maxLockWaiters)
	}
	f, kind := q.files[want.File], want.Anonymous()
	if f == nil {
		f = &fileWaiters{lines: map[proto.Lock]*list.List{}, byOwner: map[proto.LockOwner]map[*lockWaiter]struct{}{}}
		q.files[want.File] = f
	}
	if f.lines[kind] == nil {
		f.lines[kind] = list.New()
	}
	if f.byOwner[want.Owner] == nil {
		f.byOwner[want.Owner] = map[*lockWaiter]struct{}{}
	}
	q.arrivals++
	w := &lockWaiter{want: want, node: node, ticket: ticket, arrival: q.arrivals}
	w.place, f.byOwner[want.Owner][w], node.waiting[ticket] = f.lines[kind].PushBack(w), struct{}{}, w
	return nil
}

func (q *lockQueue) remove(w *lockWaiter) {
	f, kind := q.files[w.want.File], w.want.Anonymous()
	delete(w.node.waiting, w.ticket)
	if f.lines[kind].Remove(w.place); f.lines[kind].Len() == 0 {
		delete(f.lines, kind)
	}
	if delete(f.byOwner[w.want.Owner], w); len(f.byOwner[w.want.Owner]) == 0 {
		delete(f.byOwner, w.want.Owner)
	}
	if len(f.lines) == 0 {
		delete(q.files, w.want.File)
	}
}

// cancel removes a request, if it is still waiting.
func (q *lockQueue) cancel(node block.NodeID, ticket proto.LockTicket) {
	if w := q.of(node).waiting[ticket]; w != nil {
		q.remove(w)
	}
}

// cancelAll removes a node's requests. It makes them again in its next epoch.
func (q *lockQueue) cancelAll(node block.NodeID) {
	if waiters := q.nodes[node]; waiters != nil {
		for _, w := range waiters.waiting {
			q.remove(w)
		}
		delete(q.nodes, node)
	}
}

// finish removes a request, and has its node told.
func (q *lockQueue) finish(w *lockWaiter) {
	q.remove(w)
	w.node.ready = append(w.node.ready, w.ticket)
	worker.Offer(w.node.news, struct{}{})
}

// candidates returns, oldest first, the requests that could be next to get a lock on
// a file, given the locks that it has.
func (q *lockQueue) candidates(file block.Ino, held []proto.Lock) (next []*lockWaiter) {
	f := q.files[file]
	if f == nil {
		return nil
	}
	for _, line := range f.lines {
		next = append(next, line.Front().Value.(*lockWaiter))
	}
	seen := map[proto.LockOwner]bool{}
	for _, lock := range held {
		if waiters := f.byOwner[lock.Owner]; waiters != nil && !seen[lock.Owner] {
			next, seen[lock.Owner] = slices.AppendSeq(next, maps.Keys(waiters)), true
		}
	}
	slices.SortFunc(next, func(a, b *lockWaiter) int { return cmp.Compare(a.arrival, b.arrival) })
	return slices.Compact(next)
}

// Package locks is the leader's table of advisory file locks: those that are held, the
// requests that wait for them, and enough history to tell a node that comes back which
// of its locks it has lost.
//
// Locks are not in the catalog. A node lists its own when it registers, and the leader
// frees them when the node counts as dead.
//
// A guard is a claim that keeps other nodes from locking its file, because the file has
// been written under a lock and its new bytes are not published yet. The leader copies
// guards here from its claims.
//
// Invariants:
//   - No two locks in the table conflict.
//   - Nothing is granted or queued for an epoch that has ended. The leader ends an epoch
//     before it calls EndEpoch, Restore or RemoveNode, and a request is checked under
//     Table.mu, so it either comes before those or is refused.
//   - A node that comes back keeps only locks that no other node can have had meanwhile.
//
// The table reads no clock and does no I/O. It is safe for concurrent use. Table.mu may
// be taken under the leader's mutex, and no other lock is taken under it.
package locks

import (
	"math"
	"slices"
	"sync"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/sessions"
)

// Table holds the file locks of one term.
type Table struct {
	mu       sync.Mutex
	held     heldLocks
	guards   map[block.Ino][]block.NodeID
	queue    queue
	watchers map[block.Ino]chan struct{} // see Watch
	history  history
	absences absences
	lost     map[block.NodeID][]proto.LockHolder // that their node may not have heard of yet
}

// New returns the table for a term that begins with some nodes in the catalog, and with
// the absences that earlier terms recorded there.
func New(nodes []block.NodeID, earlierAbsences map[block.NodeID]uint64) *Table {
	return &Table{
		held:     newHeldLocks(),
		guards:   map[block.Ino][]block.NodeID{},
		queue:    newQueue(),
		watchers: map[block.Ino]chan struct{}{},
		history:  newHistory(),
		absences: newAbsences(nodes, earlierAbsences),
		lost:     map[block.NodeID][]proto.LockHolder{},
	}
}

// Set takes, changes or frees one of the caller's locks. On a conflict it returns
// block.ErrLocked, and queues the request if that is to wait.
//
// Before the caller is told that it has a lock, the nodes that Set returns must be
// marked in the catalog as absent, and passed to Recorded.
func (t *Table) Set(caller sessions.Caller, req proto.LockRequest) (Absent, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := caller.Check(); err != nil {
		return nil, err
	}
	want, node := req.Lock, caller.Node.ID
	want.Owner.Node = node
	t.confirmLost(node)
	t.queue.cancel(node, req.Ticket)
	t.sweepFile(want.File)
	if _, blocked := t.blocker(want); blocked {
		if req.Wait && !t.queue.add(want, req.Ticket) {
			return nil, errTooManyWaiters
		}
		return nil, block.ErrLocked
	}
	if !t.held.ranges.HasRoomFor(want) {
		t.handOver(want.File)
		return nil, block.ErrTooManyLocks
	}
	t.held.set(want)
	t.changed(want.File)
	if want.Mode == proto.Unlocked {
		return nil, nil
	}
	t.history.granted(want)
	return t.absences.toRecord(), nil
}

// Test returns a lock that is in the way of another.
func (t *Table) Test(want proto.Lock) (blocker proto.Lock, blocked bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sweepFile(want.File)
	return t.blocker(want)
}

// Watch reports whether a lock is blocked. If so, it returns a channel that is closed at
// the next change to the file's locks or guards.
func (t *Table) Watch(want proto.Lock) (changed <-chan struct{}, blocked bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sweepFile(want.File)
	if _, blocked = t.blocker(want); !blocked {
		return nil, false
	}
	if t.watchers[want.File] == nil {
		t.watchers[want.File] = make(chan struct{})
	}
	return t.watchers[want.File], true
}

// SetGuards replaces the list of the nodes that guard a file.
func (t *Table) SetGuards(file block.Ino, nodes []block.NodeID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.guards[file] = nodes
	if len(nodes) == 0 {
		delete(t.guards, file)
	}
	t.sweepFile(file)
	t.changed(file)
}

// blocker returns a lock that is in the way. Another node's guard counts as a lock on
// the whole file, but does not take away what an owner holds already.
func (t *Table) blocker(want proto.Lock) (proto.Lock, bool) {
	if held, found := t.held.ranges.Conflict(want); found || want.Mode == proto.Unlocked || t.held.ranges.Covers(want) {
		return held, found
	}
	guards := t.guards[want.File]
	if i := slices.IndexFunc(guards, func(node block.NodeID) bool { return node != want.Owner.Node }); i >= 0 {
		return proto.Lock{File: want.File, Owner: proto.LockOwner{Node: guards[i]}, End: math.MaxInt64, Mode: proto.Exclusive, FreedAfterClose: true}, true
	}
	return proto.Lock{}, false
}

// changed follows every change to a file's locks or guards.
func (t *Table) changed(file block.Ino) {
	t.handOver(file)
	if watchers := t.watchers[file]; watchers != nil {
		close(watchers)
		delete(t.watchers, file)
	}
}

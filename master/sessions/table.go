// Package sessions is the leader's table of live nodes.
//
// A session is what the leader knows of one run of a node, from its first
// registration until it leaves or counts as dead. An epoch is one registration within
// a session. When either side may have missed something, it ends the epoch, and the
// node registers again and reports all that it has.
//
// Invariants:
//   - A node has at most one session, and a session has at most one epoch.
//   - An epoch that has ended never comes back.
//   - A session expires only after its lease has run out.
//
// The table reads no clock and does no I/O. The leader's mutex guards it, except for
// the methods that say that they are safe for concurrent use. Those let a call find
// and check its session without that mutex. Table.epochsMu is the last lock taken.
package sessions

import (
	"context"
	"iter"
	"maps"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// Table holds the sessions of one term.
type Table struct {
	term    context.Context
	byNode  map[block.NodeID]*Session
	changes uint64

	epochsMu sync.RWMutex
	byEpoch  map[proto.Epoch]*Session
}

// New returns an empty table. The contexts of its sessions end with that of the term.
func New(term context.Context) *Table {
	return &Table{term: term, byNode: map[block.NodeID]*Session{}, byEpoch: map[proto.Epoch]*Session{}}
}

// Get returns a node's session, or nil.
func (t *Table) Get(node block.NodeID) *Session { return t.byNode[node] }

// Named returns the session of the node with a name, or nil.
func (t *Table) Named(name string) *Session {
	for _, s := range t.byNode {
		if s.Node.Name == name {
			return s
		}
	}
	return nil
}

// All yields the sessions, in no order. The loop may end them.
func (t *Table) All() iter.Seq[*Session] { return maps.Values(t.byNode) }

// Len returns the number of sessions.
func (t *Table) Len() int { return len(t.byNode) }

// Changes counts the sessions that have started and those that have ended.
func (t *Table) Changes() uint64 { return t.changes }

// Start gives a session, with no epoch yet, to a node that has none.
func (t *Table) Start(node block.Node) *Session {
	s := &Session{Node: node}
	s.ctx, s.cancel = context.WithCancel(t.term)
	t.byNode[node.ID] = s
	t.changes++
	return s
}

// End ends a session and its epoch. The node must no longer be using its cache.
func (t *Table) End(s *Session) {
	t.EndEpoch(s)
	s.cancel()
	s.leaseEnd = time.Time{}
	delete(t.byNode, s.Node.ID)
	t.changes++
}

// StartEpoch registers a session that has no epoch, and renews its lease. The node
// then owes a full report of its copies.
func (t *Table) StartEpoch(s *Session, attempt int64, now time.Time) Caller {
	epoch := proto.Epoch(rand.Uint64() | 1)
	s.attempt, s.reporting, s.noLease = attempt, true, s.missedRevocation
	s.Renew(now)
	t.epochsMu.Lock()
	defer t.epochsMu.Unlock()
	t.byEpoch[epoch] = s
	s.epoch.Store(uint64(epoch))
	return Caller{s, epoch}
}

// EndEpoch refuses a node's calls, and so the renewal of its lease, until it
// registers again.
func (t *Table) EndEpoch(s *Session) {
	t.epochsMu.Lock()
	defer t.epochsMu.Unlock()
	delete(t.byEpoch, proto.Epoch(s.epoch.Swap(0)))
}

// Caller returns the node that has an epoch, or block.ErrUnregistered if that epoch
// has ended. It is safe for concurrent use.
func (t *Table) Caller(epoch proto.Epoch) (Caller, error) {
	t.epochsMu.RLock()
	defer t.epochsMu.RUnlock()
	s := t.byEpoch[epoch]
	if s == nil {
		return Caller{}, block.ErrUnregistered
	}
	return Caller{s, epoch}, nil
}

// Tick adds to every session's silence, and returns the sessions whose nodes now count
// as dead. Silence is counted in ticks and not by the clock, so that a leader that
// was itself stopped does not wake up and find every node dead.
func (t *Table) Tick(elapsed time.Duration, now time.Time) (dead []*Session) {
	for _, s := range t.byNode {
		s.silence += elapsed
		if (s.silence > proto.DeadAfter || s.Suspected() && s.Silent()) && now.After(s.leaseEnd) {
			dead = append(dead, s)
		}
	}
	return dead
}

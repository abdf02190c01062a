// Package swarms is the leader's table of the nodes that are fetching all of a version.
//
// Those nodes are the version's swarm. They form trees below its holders, in which each
// takes chunks from a node that came before it and may itself still be fetching. So a
// block that every node reads at once does not have to leave its holder once for each.
//
// The table reads no clock and does no I/O. It is safe for concurrent use. Table.mu may
// be taken under the leader's mutex, and no other lock is taken under it.
package swarms

import (
	"slices"
	"sync"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/sessions"
)

// FanOut is how many nodes fetch a version from one node before the next is sent
// elsewhere, however far that is.
const FanOut = 2

// Holder is a node that has a whole copy of a version.
type Holder struct {
	*sessions.Session
	Role block.Role
}

// fetcher is a member of a swarm. Its upstream is nil if no node was suitable.
type fetcher struct {
	session, upstream *sessions.Session
}

// Table holds the swarms of one term.
type Table struct {
	mu        sync.Mutex
	byVersion map[block.VersionID][]fetcher // in order of arrival
	bySession map[*sessions.Session]map[block.VersionID]struct{}
}

// New returns an empty table.
func New() *Table {
	return &Table{byVersion: map[block.VersionID][]fetcher{}, bySession: map[*sessions.Session]map[block.VersionID]struct{}{}}
}

// Join adds the caller to a version's swarm. It returns the node to fetch from, or false
// if any holder will do. A caller whose epoch has ended is not added, since LeaveAll may
// have been called for it already.
func (t *Table) Join(caller sessions.Caller, id block.VersionID, holders []Holder) (upstream block.Node, chosen bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if caller.Check() != nil {
		return block.Node{}, false
	}
	s := caller.Session
	t.leave(s, id)
	earlier := t.byVersion[id]
	best := chooseUpstream(s, holders, earlier)
	t.byVersion[id] = append(earlier, fetcher{s, best})
	if t.bySession[s] == nil {
		t.bySession[s] = map[block.VersionID]struct{}{}
	}
	t.bySession[s][id] = struct{}{}

	onlyReplicas := len(earlier) == 0 && !slices.ContainsFunc(holders, func(h Holder) bool { return h.Role != block.Replica })
	if best == nil || onlyReplicas {
		return block.Node{}, false
	}
	return best.Node, true
}

// chooseUpstream returns the best node for a newcomer to fetch from, or nil.
func chooseUpstream(newcomer *sessions.Session, holders []Holder, fetchers []fetcher) (best *sessions.Session) {
	served := map[*sessions.Session]int{}               // how many fetch from each
	below := map[*sessions.Session]bool{newcomer: true} // fetching from one of these would make a loop
	for _, f := range fetchers {
		served[f.upstream]++
		below[f.session] = below[f.upstream]
	}
	var lowest []int
	consider := func(s *sessions.Session, role block.Role) {
		// Replicas are spared, since they are what every newcomer falls back on.
		replica := 0
		if role == block.Replica {
			replica = 1
		}
		cost := []int{served[s] / FanOut, newcomer.Node.Distance(s.Node), replica, served[s]}
		if !below[s] && !s.Suspected() && (best == nil || slices.Compare(cost, lowest) < 0) {
			best, lowest = s, cost
		}
	}
	for _, h := range holders {
		consider(h.Session, h.Role)
	}
	for _, f := range fetchers {
		consider(f.session, block.Cached)
	}
	return best
}

// Leave takes a node out of a version's swarm.
func (t *Table) Leave(s *sessions.Session, id block.VersionID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.leave(s, id)
}

// LeaveAll takes a node whose epoch has ended out of every swarm.
func (t *Table) LeaveAll(s *sessions.Session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id := range t.bySession[s] {
		t.leave(s, id)
	}
	delete(t.bySession, s)
}

func (t *Table) leave(s *sessions.Session, id block.VersionID) {
	delete(t.bySession[s], id)
	t.byVersion[id] = slices.DeleteFunc(t.byVersion[id], func(f fetcher) bool { return f.session == s })
	if len(t.byVersion[id]) == 0 {
		delete(t.byVersion, id)
	}
}

package master

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/master/journal"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/repair"
	"github.com/blockfs/blockfs/master/sessions"
)

// A failover has these steps, which this file gives in order.
//
//  1. The old leader stops answering before another can be elected (Server.leader), or
//     hands the lead over. Either way its leases end within the wait of step 4.
//  2. Raft elects a new one, whose Server makes a Leader with empty tables (Server.follow).
//  3. That tells the nodes (takeover.announce). Each empties its cache, registers with its
//     claims and locks (register.go), and reports its copies (heartbeat.go).
//  4. Names can change once no lease from the old leader can be in use (term.namesOpen).
//  5. Locks are granted, and files are cleaned up, collected and repaired, once every node
//     has reported or counts as dead (term.tookOver).
//  6. The leader finishes what the dead nodes left behind (takeover.cleanUp).
//
// A call that the old leader never answered is repeated to the new one. Its operation
// has an id, so it takes effect once.

// maxReportWait is how long a takeover waits for a node that is still sending its first report.
const maxReportWait = time.Minute

var errNotLeader = block.ErrUnregistered.Errorf("this master does not lead")

// leader returns the Leader that may answer a call now. It returns none once a majority
// has been silent for so long that it could have elected another. Until then the leader
// shortens each lease by that silence (proto.HeartbeatReply.LeaseCut), so all its leases
// have ended within proto.LeaseDuration of the next election.
func (s *Server) leader() (*Leader, error) {
	if l := s.leading.Load(); l != nil && !l.term.over() && l.journal.SinceQuorum() < journal.MaxSinceQuorum {
		return l, nil
	}
	return nil, errNotLeader
}

// follow makes a Leader for each term in which a journal leads, until the journal
// must close.
func (s *Server) follow(ctx context.Context, j *journal.Journal) {
	defer s.resign()
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for !s.superseded(j) {
		if l := s.leading.Load(); l == nil || l.term.over() || l.journal.Over() {
			s.resign()
			if elected, err := j.Lead(); err == nil {
				l = newLeader(s.cfg, s.gossip, elected.Catalog(), elected)
				l.start() // runs takeover.run
				s.leading.Store(l)
			}
		}
		select {
		case <-j.Leadership():
		case <-ticker.C:
		case <-j.Broken():
			return
		case <-ctx.Done():
			return
		}
	}
}

// resign ends the term, if this master leads.
func (s *Server) resign() {
	if l := s.leading.Swap(nil); l != nil {
		l.close()
	}
}

// takeover brings a new leader from empty tables to full service. Until a node has
// reported, it may have a lease, a claim, a lock or the only copy of a block that the
// tables do not show. So the leader starts its work in two stages:
//
//   - term.namesOpen: no lease from the last term is in use, and every live node has
//     reported, except perhaps the one that led before, or proto.DeadAfter has passed.
//   - term.tookOver: every node has reported its copies, or counts as dead.
type takeover struct {
	*term
	gossip   *gossipView
	sessions *sessions.Table
	needs    *repair.Table
	cleaner  *cleaner

	awaited map[block.NodeID]string // the catalog's nodes that have not reported; guarded by mu
}

// run carries out steps 3 to 6. The predecessor is the node that led before, if known.
//
// It counts time in polls and not by the clock, so that a leader that was itself stopped does
// not wake up and give up on every node.
func (t *takeover) run(termID uint64, predecessor block.NodeID) {
	const poll = proto.LeaseDuration / 50
	t.announce(termID)
	for waited := time.Duration(0); !t.advance(waited, predecessor); waited += poll {
		if !task.Sleep(t.ctx, poll) {
			return
		}
	}
	t.cleanUp()
}

// announce tells the nodes of the new term, so that they stop waiting for calls that the
// old leader will never answer. A node that misses it finds out when such a call times out.
func (t *takeover) announce(termID uint64) {
	for id := range t.catalog.Nodes() {
		addr, found := t.gossip.address(id)
		if id == t.self {
			addr, found = t.endpoint.Addr(), true
		}
		if found {
			t.spawn(func() {
				_, _ = proto.AnnounceLeaderCall.CallContext(t.ctx, t.endpoint, addr, proto.LeaseDuration, termID)
			})
		}
	}
}

// reportedLocked records that a node has told the leader all that it has. After the last
// node there is nothing to wait for, since each emptied its cache before it registered.
func (t *takeover) reportedLocked(node block.NodeID) {
	delete(t.awaited, node)
	if len(t.awaited) == 0 {
		t.finishLocked()
	}
}

// advance moves on to the stage that the time allows while some nodes have not reported.
// It reports whether the leader has taken over.
func (t *takeover) advance(elapsed time.Duration, predecessor block.NodeID) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	missing := slices.DeleteFunc(slices.Collect(maps.Keys(t.awaited)), t.gossip.isDead)
	switch {
	case elapsed < proto.LeaseDuration+proto.ClockDrift: // the old leader's leases may be in use
	case elapsed > proto.DeadAfter && elapsed < maxReportWait && t.reportUnderWayLocked():
		t.namesOpen.reach()
	case len(missing) == 0 || elapsed > proto.DeadAfter:
		t.finishLocked()
	case len(missing) == 1 && missing[0] == predecessor: // its death is the likely cause of the failover
		t.namesOpen.reach()
	}
	return t.tookOver.reached()
}

// reportUnderWayLocked reports whether a node is part of the way through its first report.
// If the takeover ended now, the rest of that node's memory-only blocks would count as lost.
func (t *takeover) reportUnderWayLocked() bool {
	for id := range t.awaited {
		if s := t.sessions.Get(id); s != nil && s.Registered() && !s.Silent() {
			return true
		}
	}
	return false
}

// finishLocked reaches both stages, and asks for a survey of every version's replicas.
func (t *takeover) finishLocked() {
	if t.tookOver.reached() {
		return
	}
	if len(t.awaited) > 0 {
		t.needs.Survey(repair.Grace) // the missing nodes may only be restarting
	} else {
		t.needs.Survey(0)
	}
	t.namesOpen.reach()
	t.tookOver.reach()
}

// cleanUp finishes what the nodes that never reported have left behind. It publishes their
// pending versions, and removes their unfinished puts and their memory-only blocks.
func (t *takeover) cleanUp() {
	for e := range t.catalog.Snapshot().Entries() {
		if e.Pending != nil || e.FirstPut || inMemoryOnly(e) {
			t.cleaner.queueIfNeeded(e.Ino)
		}
	}
	t.cleaner.cleanQueued()
}

// stage is a point in a takeover. It is closed, under term.mu, when that is reached.
type stage chan struct{}

func (s stage) reach() {
	if !s.reached() {
		close(s)
	}
}

func (s stage) reached() bool {
	select {
	case <-s:
		return true
	default:
		return false
	}
}

package master

import (
	"runtime"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/cleanup"
	"github.com/blockfs/blockfs/master/leases"
	"github.com/blockfs/blockfs/master/locations"
	"github.com/blockfs/blockfs/master/locks"
	"github.com/blockfs/blockfs/master/reservations"
	"github.com/blockfs/blockfs/master/sessions"
	"github.com/blockfs/blockfs/master/swarms"
)

// liveness ends the sessions of nodes that have gone, and frees all that they had.
type liveness struct {
	*term
	sessions     *sessions.Table
	leases       *leases.Table
	locks        *locks.Table
	locations    *locations.Table
	swarms       *swarms.Table
	cleanup      *cleanup.Queue
	reservations *reservations.Table
	epochs       *epochEnder
	keeper       *claimKeeper
	copies       *copyTracker
	pinner       *pinner
	replication  *replication
}

// suspect records that gossip has found a node dead.
func (l *liveness) suspect(node block.Node) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s := l.sessions.Get(node.ID); s != nil && s.Node.Run == node.Run {
		s.Suspect()
	}
}

// tick ends the sessions of the nodes that have been silent for too long.
func (l *liveness) tick() {
	l.mu.Lock()
	dead := l.sessions.Tick(tick, time.Now())
	for _, s := range dead {
		l.endSessionLocked(s)
	}
	l.mu.Unlock()
	for _, s := range dead {
		l.log.Warn("node is dead", "node", s.Node.Name)
	}
}

// endSessionLocked forgets a node that can no longer be using its cache. Its leases, locks
// and copies stop counting at once. If it had very many, sweep finishes the work.
func (l *liveness) endSessionLocked(s *sessions.Session) {
	node := s.Node.ID
	l.epochs.endLocked(s)
	l.locations.RemoveNode(node)
	l.replication.endDrainLocked(node)
	l.leases.ReleaseAll(node)
	l.reservations.RemoveNode(node)
	l.keeper.restoreLocked(node, nil)
	l.locks.RemoveNode(node)
	l.swarms.LeaveAll(s)
	l.cleanup.RemoveNode(node)
	l.copies.sweepLocked()
	l.pinner.wakeLocked()
	l.sessions.End(s) // last, so that its versions are reviewed against the nodes that there were
}

// sweep finishes freeing what ended sessions and epochs had, and lets other calls in
// between batches.
func (l *liveness) sweep() {
	for more := true; more && !l.over(); runtime.Gosched() {
		l.mu.Lock()
		moreCopies, moreLeases := l.copies.sweepLocked(), l.leases.Sweep(scanBatch)
		l.mu.Unlock()
		more = l.locks.Sweep() || moreCopies || moreLeases
	}
}

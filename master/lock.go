package master

import (
	"errors"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/claims"
	"github.com/blockfs/blockfs/master/locks"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/sessions"
)

// lingerWait is how long a request that is not to wait does wait, if the lock in its way
// is about to be freed: see proto.Lock.FreedAfterClose.
const lingerWait = 50 * time.Millisecond

// locker answers the calls about advisory file locks. It answers none until the leader has
// taken over, since a node that has not registered may hold any lock. It takes term.mu only
// to make a claim a guard.
type locker struct {
	*term
	locks     *locks.Table
	claims    *claims.Table
	keeper    *claimKeeper
	committer *committer
}

// lock takes, changes or frees a lock. On a conflict it answers block.ErrLocked.
func (l *locker) lock(caller sessions.Caller, req proto.LockRequest) (none proto.None, err error) {
	if err := l.awaitStage(caller, l.tookOver); err != nil {
		return none, err
	}
	if req.GuardClaim != 0 { // before the unlock that it comes with
		l.guard(caller, req.GuardClaim)
	}
	if req.Ticket == 0 {
		req.Lock.Owner.Node = caller.Node.ID
		if err := l.awaitLingering(caller, req.Lock); err != nil {
			return none, err
		}
	}
	absent, err := l.locks.Set(caller, req)
	if err != nil || len(absent) == 0 {
		return none, err
	}
	return none, l.recordAbsences(absent)
}

func (l *locker) guard(caller sessions.Caller, claim uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c := l.claims.Get(caller.Node.ID, claim); c != nil && caller.Check() == nil {
		l.keeper.guardLocked(c)
	}
}

// awaitLingering gives a lock that is in the way, and lingers, a moment to be freed.
func (l *locker) awaitLingering(caller sessions.Caller, want proto.Lock) error {
	if blocker, blocked := l.locks.Test(want); !blocked || !blocker.FreedAfterClose {
		return nil
	}
	for deadline := time.After(lingerWait); ; {
		changed, blocked := l.locks.Watch(want)
		if !blocked {
			return nil
		}
		if err := l.awaitSignal(caller, changed, deadline); errors.Is(err, block.ErrBusy) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// recordAbsences tells later leaders, through the catalog, that a lock has been granted while
// some nodes were away. Only the first grant after a node has gone pays for this.
func (l *locker) recordAbsences(absent locks.Absent) error {
	err := l.committer.commitAndSync(catalog.Op{MarkAbsent: &catalog.MarkAbsent{Nodes: absent.Nodes()}}).Err
	if err == nil {
		l.locks.Recorded(absent)
	}
	return err
}

// ready returns the tickets of the caller's requests that have left the queue. It waits a
// short while for there to be one.
func (l *locker) ready(caller sessions.Caller, _ proto.None) ([]proto.LockTicket, error) {
	signal, err := l.locks.ReadySignal(caller)
	if err != nil {
		return nil, err
	}
	if err := l.awaitSignal(caller, signal, time.After(proto.PollWait)); err != nil && !errors.Is(err, block.ErrBusy) {
		return nil, err
	}
	return l.locks.TakeReady(caller)
}

// test returns a lock that is in the way, or one that is Unlocked.
func (l *locker) test(caller sessions.Caller, want proto.Lock) (proto.Lock, error) {
	if err := l.awaitStage(caller, l.tookOver); err != nil {
		return proto.Lock{}, err
	}
	blocker, _ := l.locks.Test(want)
	return blocker, nil
}

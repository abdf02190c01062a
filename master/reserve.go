package master

import (
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/drains"
	"github.com/blockfs/blockfs/master/leases"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/reservations"
	"github.com/blockfs/blockfs/master/sessions"
)

// reserver grants reservations, and recalls them for whoever would act on a name's absence.
type reserver struct {
	*term
	sessions     *sessions.Table
	leases       *leases.Table
	reservations *reservations.Table
	drains       *drains.Table
	revoker      *revoker
	journalFull  func() bool
}

// mayDeferLocked reports whether a node may defer creates. It may not while they would be refused,
// since a deferred create has already succeeded for its program.
func (r *reserver) mayDeferLocked(caller sessions.Caller) bool {
	return caller.MayCache() && !r.drains.Draining(caller.Node.ID) && !r.journalFull()
}

// grantLocked reserves the first of some keys in one directory that no other node is using, or returns nil.
func (r *reserver) grantLocked(caller sessions.Caller, choices ...catalog.Key) *proto.Reservation {
	if caller.Check() != nil || !r.namesOpen.reached() || !r.mayDeferLocked(caller) {
		return nil
	}
	// A change that began before the directory had its name has recalled nothing there, but may remove it.
	if dir := r.catalog.Get(catalog.Self(choices[0].Dir)); dir == nil || r.leases.Changing(dir.Key()) {
		return nil
	}
	node, now := caller.Node.ID, time.Now()
	for _, names := range choices {
		if r.reservations.Free(node, names, now) && !r.leases.OthersMayKnowAbsent(names, node) {
			return new(r.reservations.Grant(node, names))
		}
	}
	return nil
}

// beginChangeLocked stops grants of the names that a change takes to be absent, until
// endChangeLocked. It reports whether the change must first call clear.
func (r *reserver) beginChangeLocked(caller sessions.Caller, names []catalog.Key) (mustRecall bool) {
	r.reservations.BeginChange(nodeOf(caller), names)
	return r.planLocked(caller, names) != nil
}

func (r *reserver) endChangeLocked(caller sessions.Caller, names []catalog.Key) {
	r.reservations.EndChange(nodeOf(caller), names)
}

// planLocked lists the reservations that are in the way of a change. A node sends its own deferred
// creates before it uses their names. But it cannot tell when it is about to remove their
// directory, so a change to a whole directory recalls the caller's reservations too.
func (r *reserver) planLocked(caller sessions.Caller, names []catalog.Key) (plan reservations.Recalls) {
	for _, key := range names {
		if key.IsEverything() {
			plan = r.reservations.Recall(plan, key, "")
		} else {
			plan = r.reservations.Recall(plan, key, nodeOf(caller))
		}
	}
	return plan
}

// hidesLocked reports whether another node may have created a name that the catalog lacks.
func (r *reserver) hidesLocked(caller sessions.Caller, name catalog.Key) bool {
	return !name.IsSelf() && r.reservations.Recall(nil, name, caller.Node.ID) != nil
}

// reveal brings into the catalog all that other nodes have created under some names so far.
// It fails with block.ErrBusy if that takes long.
func (r *reserver) reveal(caller sessions.Caller, names ...catalog.Key) error {
	var plan reservations.Recalls
	r.mu.Lock()
	for _, key := range names {
		plan = r.reservations.Recall(plan, key, caller.Node.ID)
	}
	r.mu.Unlock()
	return r.recall(plan)
}

// clear returns once no reservation is in the way of a change that has begun. That takes a second
// round if a holder has registered again meanwhile, and so has had its deferred creates restored.
func (r *reserver) clear(caller sessions.Caller, names []catalog.Key) error {
	for {
		r.mu.Lock()
		plan := r.planLocked(caller, names)
		r.mu.Unlock()
		if len(plan) == 0 {
			return nil
		}
		if err := r.recall(plan); err != nil && !errors.Is(err, block.ErrBusy) {
			return err
		}
		if caller != noCaller && caller.Check() != nil {
			return block.ErrUnregistered
		}
	}
}

// recall takes some reservations back. It fails with block.ErrBusy if any may be left.
func (r *reserver) recall(plan reservations.Recalls) error {
	var calls errgroup.Group
	for node, held := range plan {
		calls.Go(func() error { return r.recallFrom(node, held) })
	}
	err := calls.Wait()
	if r.over() {
		return errNotLeader
	}
	return err
}

// recallFrom treats a node that does not answer as the revoker does: it waits for its lease to run out.
func (r *reserver) recallFrom(node block.NodeID, held []proto.Reservation) error {
	s, epoch := r.beginRecall(node, held)
	if s == nil {
		return nil
	}
	var err error = block.ErrUnregistered
	if epoch != 0 {
		req := proto.RecallRequest{Node: node, Epoch: epoch, Reservations: held}
		_, err = proto.RecallCall.Call(r.endpoint, s.Node.Addr, proto.LeaseDuration, req)
	}
	if errors.Is(err, block.ErrBusy) {
		return err
	} else if err != nil {
		r.revoker.giveUp(revocation{session: s, epoch: epoch})
		r.revoker.awaitLeaseEnd(s)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.sessions.Get(node) != s: // its reservations ended with the session
	case err == nil && s.Epoch() == epoch:
		for _, reservation := range held {
			r.reservations.Release(node, reservation)
		}
	case !s.Registered() && time.Now().After(s.LeaseEnd()):
		r.reservations.ReleaseAll(node)
	default:
		return block.ErrBusy
	}
	return nil
}

// beginRecall returns a holder's session and epoch, or nil if it has gone.
func (r *reserver) beginRecall(node block.NodeID, held []proto.Reservation) (*sessions.Session, proto.Epoch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s, now := r.sessions.Get(node), time.Now()
	if s == nil {
		return nil, 0
	}
	for _, reservation := range held {
		r.reservations.Share(reservation.Key.Dir, now)
	}
	return s, s.Epoch()
}

func (r *reserver) tick() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reservations.Expire(time.Now())
}

// nodeOf returns "" for noCaller.
func nodeOf(caller sessions.Caller) block.NodeID {
	if caller == noCaller {
		return ""
	}
	return caller.Node.ID
}

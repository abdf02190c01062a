package master

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/master/claims"
	"github.com/blockfs/blockfs/master/drains"
	"github.com/blockfs/blockfs/master/locations"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/repair"
	"github.com/blockfs/blockfs/master/reservations"
	"github.com/blockfs/blockfs/master/sessions"
)

// drainer empties a node, so that it can stop without leaving any block short. Repair moves
// the replicas. The drainer only hurries that, and finds out when it is done.
type drainer struct {
	*term
	sessions     *sessions.Table
	claims       *claims.Table
	locations    *locations.Table
	drains       *drains.Table
	needs        *repair.Table
	reservations *reservations.Table
	replication  *replication
	masters      *masterGroup
}

// drain starts or continues to empty the node with a name. The command repeats the call
// until the drain is done.
func (d *drainer) drain(caller sessions.Caller, name string) (proto.DrainProgress, error) {
	if err := d.awaitStage(caller, d.tookOver); err != nil {
		return proto.DrainProgress{}, err
	}
	s, away := findNamed(d.term, d.sessions, name)
	switch {
	case s == nil && len(away) > 0:
		return proto.DrainProgress{}, block.ErrInvalid.Errorf("node %q is away: start it, or give up on it with forget", name)
	case s == nil:
		return proto.DrainProgress{}, errNoSuchNode(name)
	}
	progress, err := d.advance(caller, s)
	if err == nil || errors.Is(err, block.ErrBusy) || errors.Is(err, block.ErrUnregistered) {
		return progress, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if !s.Ended() {
		d.replication.endDrainLocked(s.Node.ID)
	}
	return progress, fmt.Errorf("cannot drain %s: %w", name, err)
}

// advance renews a drain, waits for a check of it, and says how far it has got.
func (d *drainer) advance(caller sessions.Caller, s *sessions.Session) (proto.DrainProgress, error) {
	progress := proto.DrainProgress{Node: s.Node}
	if err := d.awaitSuccessors(s); err != nil {
		return progress, err
	}
	drain, checked, err := d.renew(s)
	if err != nil {
		return progress, err
	}
	if err := d.awaitSignal(caller, checked, time.After(proto.PollWait)); err != nil {
		return progress, err
	}
	if progress, err = d.progress(s, drain); err != nil || !progress.Done {
		return progress, err
	}
	return progress, d.masters.remove(s.Node.ID)
}

// awaitSuccessors fails if the masters could not go on without a node. It gives them a moment
// to answer a leader that is new, as it is after a drain has made the last one hand over.
func (d *drainer) awaitSuccessors(s *sessions.Session) error {
	for attempts := proto.LeaseDuration / tick; ; attempts-- {
		_, err := d.masters.successors(s.Node.ID)
		if err == nil || attempts == 0 || d.masters.voters() < 2 {
			return err
		}
		if !task.Sleep(s.Context(), tick) {
			return block.ErrBusy // the node has gone, which the next call will say
		}
	}
}

// renew starts a node's drain or keeps it going. It starts a check unless one is under way,
// and returns a channel that is closed when the check ends.
func (d *drainer) renew(s *sessions.Session) (*drains.Drain, <-chan struct{}, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if s.Ended() {
		return nil, nil, block.ErrBusy
	}
	drain := d.drains.Renew(s.Node.ID, time.Now())
	if drain.Checking == nil {
		drain.Checking = make(chan struct{})
		d.spawn(func() {
			d.check(s.Node.ID, drain)
			d.mu.Lock()
			defer d.mu.Unlock()
			close(drain.Checking)
			drain.Checking = nil
		})
	}
	return drain, drain.Checking, nil
}

// membershipLocked changes whenever a session or a drain starts or ends.
func (d *drainer) membershipLocked() uint64 { return d.sessions.Changes() + d.drains.Changes() }

// check brings the list of the versions that depend on a node up to date. Reviews add to that
// list as copies change. So check looks at all of the node's copies only if the cluster's
// members have changed, since they decide how many replicas are wanted.
func (d *drainer) check(node block.NodeID, drain *drains.Drain) {
	d.mu.Lock()
	membership, surveyed := d.membershipLocked(), drain.Surveyed
	d.mu.Unlock()
	if surveyed != membership {
		if !d.findDependents(node, drain) {
			return
		}
		d.mu.Lock()
		drain.Surveyed = membership
		d.mu.Unlock()
	}
	scan(d.term, drain.Dependents(), func(id block.VersionID) bool {
		if d.drains.Get(node) != drain {
			return false
		}
		if !d.replication.dependsOnLocked(node, id) {
			drain.RemoveDependent(id)
		} else if err := d.obstacleLocked(id); err != nil {
			drain.Failure = err
			return false
		}
		return true
	})
}

// findDependents looks at all of a node's copies, and hurries the repair of the versions that
// depend on it. It reports whether it got to the end.
func (d *drainer) findDependents(node block.NodeID, drain *drains.Drain) bool {
	return scan(d.term, d.locations.On(node), func(id block.VersionID) bool {
		if d.drains.Get(node) != drain {
			return false
		}
		if d.replication.dependsOnLocked(node, id) {
			d.replication.reviewLocked(id, 0) // adds it to the drain
			if n := d.needs.Get(id); n != nil {
				n.Hurry()
			}
		}
		return true
	})
}

// obstacleLocked says why repair cannot move a version, or returns nil if it still may.
func (d *drainer) obstacleLocked(id block.VersionID) error {
	n, e := d.needs.Get(id), published(d.catalog, id)
	if n == nil || e == nil || !n.Stuck() || errors.Is(n.Failure(), block.ErrUnreachable) {
		return nil
	}
	return fmt.Errorf("%q cannot be moved: %w", d.catalog.Path(e), cmp.Or(n.Failure(), error(block.ErrNoSpace)))
}

// progress follows a check, and marks the drain as done if nothing depends on its node.
func (d *drainer) progress(s *sessions.Session, drain *drains.Drain) (proto.DrainProgress, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	node, progress := s.Node.ID, proto.DrainProgress{Node: s.Node}
	switch {
	case d.drains.Get(node) != drain:
		return progress, block.ErrBusy
	case drain.Failure != nil:
		return progress, drain.Failure
	case drain.Surveyed != d.membershipLocked():
		return progress, block.ErrBusy
	}
	// No review has seen the expected copies yet. They are those of the last few puts, and
	// are counted in the critical section that sets Done, so that no put can add one between.
	for id := range d.locations.Expected(node) {
		if d.replication.dependsOnLocked(node, id) {
			drain.AddDependent(id)
		}
	}
	progress.Blocks, progress.Drafts = drain.CountDependents(), d.claims.Count(node)
	if progress.Blocks+progress.Drafts+d.reservations.Count(node) == 0 && !s.Unreliable() {
		drain.Done, progress.Done = true, true
	}
	return progress, nil
}

// tick ends the drains whose command has stopped asking.
func (d *drainer) tick() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, node := range d.drains.Abandoned(time.Now()) {
		d.replication.endDrainLocked(node)
	}
}

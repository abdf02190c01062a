package master

import (
	"errors"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/leases"
	"github.com/blockfs/blockfs/master/locations"
	"github.com/blockfs/blockfs/master/locks"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/reservations"
	"github.com/blockfs/blockfs/master/sessions"
	"github.com/blockfs/blockfs/master/swarms"
)

// registrar starts epochs. A node registers when it starts, after a failover, and whenever
// it or the leader may have missed something. It empties its cache first, and then lists
// its claims and locks, which replace those that the leader has for it.
type registrar struct {
	*term
	termID       uint64
	sessions     *sessions.Table
	leases       *leases.Table
	locks        *locks.Table
	locations    *locations.Table
	swarms       *swarms.Table
	reservations *reservations.Table
	epochs       *epochEnder
	committer    *committer
	keeper       *claimKeeper
	liveness     *liveness
	duplicates   *duplicateChecker
	masters      *masterGroup
}

// register gives a node an epoch and, if it has just started or is new to the catalog, a run number.
func (r *registrar) register(req proto.RegisterRequest) (reply proto.RegisterReply, err error) {
	earlier, err := r.duplicates.awaitEarlierRun(req)
	if err != nil {
		return reply, err
	}
	if forgotten := !r.catalog.Knows(req.Node.ID); req.Starting || forgotten {
		if reply.Run, err = r.numberRun(req); err != nil {
			return reply, err
		}
	}
	if err := r.checkCluster(req); err != nil {
		return reply, err
	}
	epoch, lostLocks, err := r.startEpoch(req, earlier)
	if err != nil {
		return reply, err
	}
	if lostLocks > 0 {
		r.log.Warn("file locks were lost while their node was away", "node", req.Node.Name, "count", lostLocks)
	}
	reply.Epoch, reply.Term, reply.Undone = epoch, r.termID, r.catalog.Undone(req.Unsynced)
	return reply, nil
}

// numberRun lists a node in the catalog and gives it a new run number, unless it is going to
// be refused. The number is synced at once, so that ids made from it are never made again.
func (r *registrar) numberRun(req proto.RegisterRequest) (uint64, error) {
	if err := r.checkCluster(req); err != nil {
		return 0, err
	}
	r.mu.Lock()
	err := r.checkSessionsLocked(req)
	r.mu.Unlock()
	if err != nil {
		return 0, err
	}
	start := &catalog.Start{Cluster: r.endpoint.Cluster(), Node: req.Node.ID, Name: req.Node.Name, UID: req.UID, GID: req.GID}
	result := r.committer.commitAndSync(catalog.Op{Start: start})
	return result.Run, result.Err
}

// checkCluster says why a node does not fit this catalog or its masters. A node that has
// known a later catalog stops the leader from serving anyone, because other nodes may have
// blocks that this catalog lacks too, and the leader would delete those as garbage.
func (r *registrar) checkCluster(req proto.RegisterRequest) error {
	err := r.catalog.Admit(r.endpoint.Cluster(), req.Known, req.LastRun)
	if errors.Is(err, catalog.ErrOutdated) && r.outdated.CompareAndSwap(false, true) {
		r.mu.Lock()
		r.epochs.endAllLocked()
		r.mu.Unlock()
		r.log.Error("serving nobody: a node has known a later catalog", "node", req.Node.Name, "error", err)
	}
	switch {
	case r.outdated.Load():
		return catalog.ErrOutdated
	case err != nil:
		return err
	case req.Node.Master && !r.masters.hasRoomFor(req.Node.ID):
		return block.ErrTooLarge.Errorf("a cluster can have at most %d masters: drain or forget one, or leave out --master", maxMasters)
	}
	return nil
}

// checkSessionsLocked says why a node cannot have an epoch now.
func (r *registrar) checkSessionsLocked(req proto.RegisterRequest) error {
	switch s, namesake := r.sessions.Get(req.Node.ID), r.sessions.Named(req.Node.Name); {
	case r.outdated.Load():
		return catalog.ErrOutdated
	case r.over():
		return errNotLeader
	case s != nil && s.Supersedes(req.Attempt):
		return block.ErrUnregistered.Errorf("a later registration has come first")
	case namesake != nil && namesake != s:
		return block.ErrExists.Errorf("the node at %s is already named %q", namesake.Node.Addr, req.Node.Name)
	}
	return nil
}

// startEpoch replaces all that the leader knows of a node with what the node says. It also
// returns how many lock owners on the node have lost their locks.
func (r *registrar) startEpoch(req proto.RegisterRequest, earlier earlierRun) (_ proto.Epoch, lostLocks int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.checkSessionsLocked(req); err != nil {
		return 0, 0, err
	}
	s, err := r.sessionForLocked(req.Node, earlier)
	if err != nil {
		return 0, 0, err
	}
	node := req.Node.ID
	r.epochs.endLocked(s)
	r.swarms.LeaveAll(s)
	r.leases.ReleaseAll(node)
	r.reservations.Restore(node, req.Deferred)
	r.locations.BeginReport(node)
	r.keeper.restoreLocked(node, req.Claims)
	lostLocks = r.locks.Restore(node, req.Locks, req.Known)
	return r.sessions.StartEpoch(s, req.Attempt, time.Now()).CallEpoch, lostLocks, nil
}

// sessionForLocked returns a node's session, or starts one in place of that of an earlier
// run or address. It fails with block.ErrBusy if the registration must start over.
func (r *registrar) sessionForLocked(node block.Node, earlier earlierRun) (*sessions.Session, error) {
	switch s := r.sessions.Get(node.ID); {
	case !r.catalog.Knows(node.ID): // it has just been forgotten
		return nil, block.ErrBusy
	case s == nil:
	case s.Node.Run == node.Run && s.Node.Addr == node.Addr:
		return s, nil
	case s.Node.Run != node.Run && !earlier.mayEndLocked(s): // another run has registered or renewed meanwhile
		return nil, block.ErrBusy
	default:
		r.liveness.endSessionLocked(s)
	}
	return r.sessions.Start(node), nil
}

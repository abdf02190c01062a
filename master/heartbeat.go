package master

import (
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/locations"
	"github.com/blockfs/blockfs/master/locks"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/reservations"
	"github.com/blockfs/blockfs/master/sessions"
)

// heartbeats answers the call that keeps a node's session alive.
type heartbeats struct {
	*term
	locations    *locations.Table
	locks        *locks.Table
	reservations *reservations.Table
	reserver     *reserver
	epochs       *epochEnder
	committer    *committer
	copies       *copyTracker
	pinner       *pinner
	replication  *replication
	takeover     *takeover
	sinceQuorum  func() time.Duration // how long ago a majority last followed this leader
}

// heartbeat renews a node's lease, takes in the changes to its copies, and answers with
// its orders.
func (h *heartbeats) heartbeat(caller sessions.Caller, req proto.HeartbeatRequest) (proto.HeartbeatReply, error) {
	reply, err := h.renew(caller, req)
	if err != nil {
		return reply, err
	}
	reply.LeaseCut = h.sinceQuorum()
	if err := h.copies.record(caller, req.Copies); err != nil || req.More {
		return reply, err
	}
	if err := h.copies.removeStale(caller); err != nil {
		return reply, err
	}
	reply.Durable, reply.Latest = h.committer.durablePosition(), h.catalog.Position()
	reply.Orders, err = h.endReport(caller, req.Digest)
	return reply, err
}

// renew renews a node's lease and its locks. Until its full report is complete, each reply
// says which locks it has lost.
func (h *heartbeats) renew(caller sessions.Caller, req proto.HeartbeatRequest) (reply proto.HeartbeatReply, err error) {
	h.mu.Lock()
	if err := caller.Check(); err != nil {
		h.mu.Unlock()
		return reply, err
	}
	caller.Renew(time.Now())
	caller.Load, caller.DiskHung = req.Load, req.DiskHung
	h.reservations.Report(caller.Node.ID, req.Reservations)
	reply.NoLease, reply.NoDeferring = !caller.MayCache(), !h.reserver.mayDeferLocked(caller)
	reporting := caller.Reporting()
	h.mu.Unlock()

	if reporting {
		reply.LostLocks = h.locks.Lost(caller.Node.ID)
	} else {
		h.locks.ConfirmLost(caller)
	}
	return reply, nil
}

// endReport checks the leader's record of a node's copies against the node's digest, and
// returns the node's orders. If the two differ, the node must register and report again.
func (h *heartbeats) endReport(caller sessions.Caller, digest block.Digest) (proto.Orders, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := caller.Check(); err != nil {
		return proto.Orders{}, err
	}
	node := caller.Node.ID
	if h.locations.Digest(node) != digest {
		h.epochs.endLocked(caller.Session)
		return proto.Orders{}, block.ErrUnregistered.Errorf("the master's record of this node's copies is wrong")
	}
	if caller.Reporting() {
		caller.EndReport()
		h.locations.ForgetAway(node)
		h.takeover.reportedLocked(node)
		h.replication.nodeReportedLocked()
	}
	h.pinner.wakeLocked()
	return h.locations.Orders(node), nil
}

package sessions

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// Session is one run of a live node, at one address.
type Session struct {
	Node     block.Node // never changes
	Load     proto.Load // as of the last heartbeat
	DiskHung bool       // one of the node's disks has stopped answering

	ctx    context.Context
	cancel context.CancelFunc

	epoch     atomic.Uint64 // 0 from the end of one epoch until the node registers again
	attempt   int64         // of the latest registration
	reporting bool          // the epoch's full report of copies is not complete
	noLease   bool          // the epoch began while missedRevocation was set

	leaseEnd         time.Time
	silence          time.Duration // since the lease was renewed, as counted by Table.Tick
	suspected        atomic.Bool   // gossip has found the node dead since the lease was renewed
	missedRevocation bool          // the node has failed to answer a revocation, and has not answered since
}

// Context ends with the session, or with the term. It is safe for concurrent use.
func (s *Session) Context() context.Context { return s.ctx }

// Ended reports whether Context has ended. It is safe for concurrent use.
func (s *Session) Ended() bool { return s.ctx.Err() != nil }

// Epoch returns the current epoch, or 0 if there is none. It is safe for concurrent use.
func (s *Session) Epoch() proto.Epoch { return proto.Epoch(s.epoch.Load()) }

// Registered reports whether the session has an epoch. It is safe for concurrent use.
func (s *Session) Registered() bool { return s.Epoch() != 0 }

// Supersedes reports whether an attempt to register is no later than one that succeeded.
func (s *Session) Supersedes(attempt int64) bool { return attempt <= s.attempt }

// Reporting reports whether the node has yet to finish the full report of its copies
// that follows a registration.
func (s *Session) Reporting() bool { return s.reporting }

// EndReport records that the node has finished its full report.
func (s *Session) EndReport() { s.reporting = false }

// Renew records a call that renews the node's lease.
func (s *Session) Renew(now time.Time) {
	s.leaseEnd, s.silence = now.Add(proto.LeaseDuration+proto.ClockDrift), 0
	s.suspected.Store(false)
}

// LeaseEnd returns when the node must have stopped trusting its cache, unless it
// renews its lease. It is zero once the session has ended.
func (s *Session) LeaseEnd() time.Time { return s.leaseEnd }

// Silent reports whether the node has sent no heartbeat for a whole lease.
func (s *Session) Silent() bool { return s.silence > proto.LeaseDuration }

// Suspect records that gossip has found the node dead. The session then expires as
// soon as its lease has run out.
func (s *Session) Suspect() { s.suspected.Store(true) }

// Suspected reports whether Suspect has been called since the last renewal. It is
// safe for concurrent use.
func (s *Session) Suspected() bool { return s.suspected.Load() }

// Unreliable reports whether the node may be dead, or the leader's record of its
// copies may be out of date.
func (s *Session) Unreliable() bool {
	return s.Suspected() || s.missedRevocation || !s.Registered() || s.reporting || s.Silent()
}

// MissRevocation records that the node has not answered a revocation, and reports
// whether that is new. The epochs that start from now on get no lease: a node that
// can call but cannot be called would otherwise delay every change by a whole lease.
func (s *Session) MissRevocation() (first bool) {
	first, s.missedRevocation = !s.missedRevocation, true
	return first
}

// AnswerRevocation undoes MissRevocation, from the next epoch on.
func (s *Session) AnswerRevocation() { s.missedRevocation = false }

// MayCache reports whether the node gets leases in its latest epoch.
func (s *Session) MayCache() bool { return !s.noLease }

// Caller is a session, as of the epoch in which its node made a call.
type Caller struct {
	*Session
	CallEpoch proto.Epoch
}

// Check returns block.ErrUnregistered if the call's epoch has ended. The node has then
// given up on the call, or will register again and state what it has, so nothing more
// may be granted to it. Check is safe for concurrent use.
func (c Caller) Check() error {
	if c.Epoch() != c.CallEpoch {
		return block.ErrUnregistered
	}
	return nil
}

package master

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/journal"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/sessions"
)

// An earlier run is alive if it still has its lease after earlierRunWait, and has renewed it
// at least liveRenewals times meanwhile. A dead run's last heartbeat can come late, as it
// does when the leader has been stopped, so neither the time nor one renewal is proof alone.
const (
	earlierRunWait = 2 * proto.LeaseDuration
	liveRenewals   = 3
)

// duplicateChecker tells a node that has restarted from a copy of a node that is running.
// A state directory can be copied, so two runs of one node can be alive at once. The one
// that has a session keeps it, and the other is refused and stops.
type duplicateChecker struct {
	*term
	sessions *sessions.Table
}

// earlierRun is another run of a registering node. Its session is nil if there is none.
type earlierRun struct {
	session *sessions.Session
	exited  bool // its process is known to have ended
}

// mayEndLocked reports whether a session is that of the earlier run, and can no longer be
// using its cache.
func (e earlierRun) mayEndLocked(s *sessions.Session) bool {
	return s == e.session && (e.exited || !time.Now().Before(s.LeaseEnd()))
}

// awaitEarlierRun returns once any other run of a registering node has exited or has lost
// its lease. It fails if that run is alive.
func (d *duplicateChecker) awaitEarlierRun(req proto.RegisterRequest) (earlierRun, error) {
	const poll = proto.LeaseDuration / 50
	d.mu.Lock()
	s := d.sessions.Get(req.Node.ID)
	d.mu.Unlock()
	if s == nil || s.Node.Run == req.Node.Run {
		return earlierRun{}, nil
	}
	earlier := earlierRun{s, hasExited(s.Node, req.Node)}
	began, renewals := time.Now(), 0
	for leaseEnd := began.Add(proto.LeaseDuration + proto.ClockDrift); ; {
		d.mu.Lock()
		ended := earlier.mayEndLocked(s)
		if s.LeaseEnd().After(leaseEnd) {
			leaseEnd, renewals = s.LeaseEnd(), renewals+1
		}
		d.mu.Unlock()
		switch {
		case ended:
			return earlier, nil
		case renewals >= liveRenewals && time.Since(began) > earlierRunWait:
			return earlierRun{}, d.refuse(req, s.Node)
		case !task.Sleep(d.ctx, poll):
			return earlierRun{}, errNotLeader
		}
	}
}

// hasExited reports whether an earlier run's address shows that its process has ended: the
// next run has that address, or has the same IP and nothing listens on the old port.
func hasExited(earlier, next block.Node) bool {
	return earlier.Addr == next.Addr || sameIP(earlier.Addr, next.Addr) && wire.IsVacant(earlier.Addr, proto.HeartbeatInterval)
}

func sameIP(a, b string) bool {
	first, err := netip.ParseAddrPort(a)
	second, _ := netip.ParseAddrPort(b)
	return err == nil && first.Addr() == second.Addr()
}

// refuse stops the copy of a running node. A copy that is starting stops at the error. One
// that is running is called, and if that call fails it registers and is refused again.
func (d *duplicateChecker) refuse(req proto.RegisterRequest, original block.Node) error {
	d.log.Warn("refused a copy of a running node", "node", original.Name, "address", original.Addr, "copy", req.Node.Addr)
	if !req.Starting {
		stop := proto.StopDuplicateRequest{Run: req.Node.Run, Original: original}
		_, _ = proto.StopDuplicateCall.CallContext(d.ctx, d.endpoint, req.Node.Addr, proto.LeaseDuration, stop)
	}
	return original.CopyError()
}

// CheckAlone refuses a master that believes itself the only one while another leads the
// same catalog, which means that its state directory was copied before the others were
// added. A master that is already running gives way only to a group of several, or else
// two lone masters would both stop.
func (s *Server) CheckAlone(ctx context.Context, masters []block.Node, running bool) error {
	if !s.IsAlone() {
		return nil
	}
	leaders := make(chan block.Node, len(masters))
	var calls sync.WaitGroup
	for _, other := range masters {
		if other.ID == s.cfg.Node {
			continue
		}
		calls.Go(func() {
			theirs, _ := proto.DescribeCall.CallContext(ctx, s.cfg.Endpoint, other.Addr, proto.LeaseDuration, proto.None{})
			if theirs.Leads && journal.ID(theirs.Journal).Node() == other.ID && theirs.Generation == s.Generation() && (!running || theirs.Voters > 1) {
				leaders <- other
			}
		})
	}
	calls.Wait()
	if len(leaders) == 0 || !s.IsAlone() { // it may have just added that master, and handed over
		return nil
	}
	leader := <-leaders
	return block.ErrRefused.Errorf("this state directory is an old copy, from when its node was the only master, and %q at %s now leads: "+
		"delete %s to get the catalog from there or, to add a new node, give this one an empty --state-dir and empty disks, and --join", leader.Name, leader.Addr, s.cfg.Dir)
}

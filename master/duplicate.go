package master

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/internal/worker"
	"github.com/blockfs/blockfs/master/journal"
	"github.com/blockfs/blockfs/master/proto"
)

// A state directory can be copied, so two runs of one node can be alive at once. The
// one that has a session keeps it, and the other is refused and stops.

// maxSuccessionWait is how long a run waits for the lease of another to run out. One
// that has been renewed all that time belongs to a live node, and not to a late heartbeat.
const maxSuccessionWait = 2 * proto.LeaseTerm

// awaitEarlierRun returns the session of another run of a registering node, once that
// run is known to be over or to have lost its lease, or nil if there is none. It fails
// if that run is alive. It needs m.mu, and gives it up meanwhile.
func (m *Master) awaitEarlierRun(req proto.RegisterRequest) (*session, error) {
	const poll = proto.LeaseTerm / 50
	s := m.sessions[req.Node.ID]
	if s == nil || s.node.Run == req.Node.Run {
		return nil, nil
	}
	over := s.node.Addr == req.Node.Addr // two processes cannot listen there
	if !over && sameIP(s.node.Addr, req.Node.Addr) {
		m.unlocked(func() { over = wire.IsVacant(s.node.Addr, proto.HeartbeatInterval) })
	}
	for waited := time.Duration(0); !over && time.Now().Before(s.leaseEnd); waited += poll {
		if m.life.Err() != nil {
			return nil, errNotLeader
		} else if waited > maxSuccessionWait {
			return nil, m.refuseDuplicate(req, s.node)
		}
		m.unlocked(func() { worker.Sleep(m.life, poll) })
	}
	return s, nil
}

func (m *Master) refuseDuplicate(req proto.RegisterRequest, original block.Node) error {
	m.unlocked(func() {
		m.log.Warn("refused a copy of a running node", "node", original.Name, "address", original.Addr, "copy", req.Node.Addr)
		if !req.Starting { // a node that is starting stops at the error
			_, _ = proto.StopDuplicateCall.CallContext(m.life, m.endpoint, req.Node.Addr, proto.LeaseTerm, proto.StopDuplicateRequest{Run: req.Node.Run, Original: original}) // if this fails, it registers again
		}
	})
	return original.CopyError()
}

func sameIP(a, b string) bool {
	first, err := netip.ParseAddrPort(a)
	second, _ := netip.ParseAddrPort(b)
	return err == nil && first.Addr() == second.Addr()
}

// CheckAlone refuses a master that believes itself the only one, while another leads
// the same catalog. Its state directory was copied before the others were added. Once
// it is running it gives way only to a group, or two lone masters would both stop.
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
			theirs, _ := proto.DescribeCall.CallContext(ctx, s.cfg.Endpoint, other.Addr, proto.LeaseTerm, proto.None{})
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

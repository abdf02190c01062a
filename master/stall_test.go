package master

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// inspect runs a function on the leader, under its mutex, if there is one yet.
func (c *cluster) inspect(look func(*Leader)) {
	if l := c.server.leading.Load(); l != nil {
		l.term.mu.Lock()
		defer l.term.mu.Unlock()
		look(l)
	}
}

// awaitHeartbeats returns once the master has had two more from a node, with its full report.
func (c *cluster) awaitHeartbeats(node block.NodeID) {
	c.t.Helper()
	last, count := time.Now().Add(proto.LeaseDuration+proto.ClockDrift), 0
	eventually(c.t, "heartbeats arrive", func() bool {
		c.inspect(func(l *Leader) {
			if s := l.sessions.Get(node); s != nil && s.Registered() && !s.Reporting() && s.LeaseEnd().After(last) {
				last, count = s.LeaseEnd(), count+1
			}
		})
		return count >= 2
	})
}

// gate stands for a disk or a kernel that hangs. Once it is shut, calls wait at it.
type gate struct {
	shut    atomic.Bool
	waiting atomic.Int32
	opened  chan struct{}
	open    func()
}

func newGate() *gate {
	g := &gate{opened: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	return g
}

func (g *gate) pass() {
	if g.shut.Load() {
		g.waiting.Add(1)
		<-g.opened
	}
}

func (g *gate) awaitCaller(t *testing.T) {
	eventually(t, "a call hangs", func() bool { return g.waiting.Load() > 0 })
}

func TestANodeWhoseDiskHangsStaysAliveAndSaysSo(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a := c.join("a")
	a.loads.shut.Store(true)
	a.loads.awaitCaller(t)
	c.awaitHeartbeats("a")
	eventually(t, "status names the problem", func() bool {
		a.Copies.Report()
		status, err := a.Admin.Status(t.Context(), false)
		return err == nil && len(status.Nodes[0].Problems) == 1
	})
	c.restartMaster()
	c.awaitHeartbeats("a")
}

func TestAReplicaWhoseDeletionHangsIsNotReportedAgain(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a := c.join("a")
	id := a.put("x", "DISK_ONLY").Version
	a.deletions.shut.Store(true)
	drop := proto.InEpoch[[]block.VersionID]{Body: []block.VersionID{id}}
	c.inspect(func(l *Leader) { drop.Epoch = l.sessions.Get("a").Epoch() })
	dropped := make(chan struct{})
	go func() {
		defer close(dropped)
		_, _ = proto.DropReplicasCall.Call(a.endpoint, a.self.Addr, 0, drop)
	}()
	a.deletions.awaitCaller(t)
	c.awaitHeartbeats("a")

	c.restartMaster()
	c.awaitHeartbeats("a")
	require.Empty(t, a.holdersOf(id), "the new master could drop the other replica")
	reports := a.copies.FullReports()
	a.deletions.open()
	<-dropped
	c.awaitHeartbeats("a")
	require.Equal(t, reports, a.copies.FullReports(), "the digests agree")
}

type hangingKernel struct {
	*gate
	forgotten atomic.Int32
}

func (m *hangingKernel) ForgetAttributes(block.Ino) {
	m.pass()
	m.forgotten.Add(1)
}

func (*hangingKernel) Revoked()               {}
func (*hangingKernel) ForgetName(catalog.Key) {}
func (*hangingKernel) ReleaseDir(block.Ino)   {}

func (*hangingKernel) NamesIn(block.Ino) ([]string, bool) { return nil, true }

func (m *hangingKernel) NamesUntil(block.Ino) time.Time {
	m.pass()
	return time.Time{}
}

func TestAStalledMountStopsNeitherHeartbeatsNorOthersChanges(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	kernel := &hangingKernel{gate: newGate()}
	defer kernel.open()
	b.SetKernelCache(kernel)
	a.put("x", "DISK_ONLY")
	b.lease("x")
	kernel.shut.Store(true)
	a.change(catalog.Op{Remove: &catalog.Remove{At: inRoot("x")}})
	c.awaitHeartbeats("b")
	require.Nil(t, b.find("x"))
	require.EqualValues(t, 1, kernel.waiting.Load(), "calls do not pile up")

	kernel.open()
	a.put("y", "DISK_ONLY")
	b.lease("y")
}

func TestTheKernelForgetsBeforeItsNodeRegistersAgain(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, kernel := c.join("a"), &hangingKernel{gate: newGate()}
	a.put("x", "DISK_ONLY")
	a.lease("x")
	a.SetKernelCache(kernel)
	a.registerAndWait()
	eventually(t, "it registers", a.Registered)
	require.NotZero(t, kernel.forgotten.Load())
}

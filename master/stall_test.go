package master

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/fakestore"
	"github.com/blockfs/blockfs/master/catalog"
)

// inspect runs a function on the leading master, under its lock, if there is one yet.
func (c *cluster) inspect(look func(*Master)) {
	if m := c.server.master.Load(); m != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		look(m)
	}
}

// awaitHeartbeats returns once the master has had two more from a node, with its full report.
func (c *cluster) awaitHeartbeats(node block.NodeID) {
	c.t.Helper()
	last, count := time.Now().Add(leaseTerm+clockDrift), 0
	eventually(c.t, "heartbeats arrive", func() bool {
		c.inspect(func(m *Master) {
			if s := m.sessions[node]; s != nil && s.epoch != 0 && !s.reporting && s.leaseEnd.After(last) {
				last, count = s.leaseEnd, count+1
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

type hangingStore struct {
	*fakestore.Store
	deletions *gate
}

func (s hangingStore) Drop(ids ...block.VersionID) {
	s.deletions.pass()
	s.Store.Drop(ids...)
}

// joinWithGates is join for a node whose deletions and measurements can hang.
func (c *cluster) joinWithGates(name string) (m *member, deletions, loads *gate) {
	endpoint, copies := c.listen(), fakestore.New()
	deletions, loads = newGate(), newGate()
	client, err := Connect(c.t.Context(), ClientConfig{
		Self:     block.Node{ID: block.NodeID(name), Name: name, Addr: endpoint.Addr()},
		Endpoint: endpoint, Holdings: hangingStore{copies, deletions}, Timeout: testPatience, Log: quiet,
		Masters: func() []block.Node { return []block.Node{{Addr: *c.addr.Load()}} },
		Adopt:   func(a Adoption) error { return adoptInto(copies, a) },
		Load:    func() Load { loads.pass(); return Load{} },
	})
	require.NoError(c.t, err)
	m = &member{client, c.t, copies, sync.OnceFunc(func() { deletions.open(); loads.open(); client.Close(); endpoint.Close() })}
	c.t.Cleanup(m.leave)
	return m, deletions, loads
}

func TestANodeWhoseDiskHangsStaysAliveAndSaysSo(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, _, loads := c.joinWithGates("a")
	loads.shut.Store(true)
	loads.awaitCaller(t)
	c.awaitHeartbeats("a")
	eventually(t, "status names the problem", func() bool {
		a.Report()
		status, err := a.Status(t.Context(), false)
		return err == nil && len(status.Nodes[0].Problems) == 1
	})
	c.restartMaster()
	c.awaitHeartbeats("a")
}

func TestAReplicaWhoseDeletionHangsIsNotReportedAgain(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, deletions, _ := c.joinWithGates("a")
	id := a.put("x", "DISK_ONLY").Version
	deletions.shut.Store(true)
	l, _ := a.current()
	trimmed := make(chan struct{})
	go func() {
		defer close(trimmed)
		_, _ = a.trim(from[[]block.VersionID]{l.epoch, []block.VersionID{id}})
	}()
	deletions.awaitCaller(t)
	c.awaitHeartbeats("a")

	c.restartMaster()
	c.awaitHeartbeats("a")
	require.Empty(t, a.holdersOf(id), "the new master could drop the other replica")
	reports := a.copies.FullReports()
	deletions.open()
	<-trimmed
	c.awaitHeartbeats("a")
	require.Equal(t, reports, a.copies.FullReports(), "the digests agree")
}

type hangingMirror struct {
	noMirror
	*gate
	forgotten atomic.Int32
}

func (m *hangingMirror) ForgetAttributes(block.Ino) {
	m.pass()
	m.forgotten.Add(1)
}

func (m *hangingMirror) NamesUntil(block.Ino) time.Time {
	m.pass()
	return time.Time{}
}

func TestAStalledMountStopsNeitherHeartbeatsNorOthersChanges(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	kernel := &hangingMirror{gate: newGate()}
	defer kernel.open()
	b.SetMirror(kernel)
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

func TestTheMirrorForgetsBeforeItsNodeRegistersAgain(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, kernel := c.join("a"), &hangingMirror{gate: newGate()}
	a.put("x", "DISK_ONLY")
	a.lease("x")
	a.SetMirror(kernel)
	a.registerAnew()
	eventually(t, "it registers", a.Registered)
	require.NotZero(t, kernel.forgotten.Load())
}

package master

import (
	"context"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/client"
	"github.com/blockfs/blockfs/master/proto"
	fakestore0 "github.com/blockfs/blockfs/test/fakestore"
)

// testPatience bounds every wait. Only a failing test takes this long.
const testPatience = 30 * time.Second

var quiet = slog.New(slog.DiscardHandler)

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, testPatience, 5*time.Millisecond, what)
}

// impatient is a context that ends a call as soon as it has to wait.
func impatient(t *testing.T) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	return ctx
}

// cluster is a master, which members reach over loopback.
type cluster struct {
	t          *testing.T
	dir        string
	secret     wire.Secret
	addr       atomic.Pointer[string]
	server     *Server
	stopMaster func()
}

func newCluster(t *testing.T) *cluster {
	secret, err := wire.EnsureSecret(filepath.Join(t.TempDir(), "secret"))
	require.NoError(t, err)
	c := &cluster{t: t, dir: filepath.Join(t.TempDir(), "catalog"), secret: secret}
	require.NoError(t, Found(Config{Dir: c.dir, Node: "master", Log: quiet}))
	c.startMaster()
	t.Cleanup(func() { c.stopMaster() })
	return c
}

func (c *cluster) listen() *wire.Endpoint {
	endpoint, err := wire.Listen(wire.Config{Listen: "127.0.0.1:0", Secret: c.secret, Cluster: "cluster"})
	require.NoError(c.t, err)
	return endpoint
}

func (c *cluster) startMaster() {
	endpoint := c.listen()
	m, err := Start(Config{Dir: c.dir, Node: "master", Endpoint: endpoint, Log: quiet})
	require.NoError(c.t, err)
	c.server = m
	c.addr.Store(new(endpoint.Addr()))
	c.stopMaster = func() {
		require.NoError(c.t, endpoint.Close())
		require.NoError(c.t, m.Close())
	}
}

func (c *cluster) restartMaster() {
	c.stopMaster()
	c.startMaster()
}

// member is a client, with a list in place of a store.
type member struct {
	*client.Client
	t        *testing.T
	self     block.Node
	endpoint *wire.Endpoint
	copies   *fakestore0.Store
	leave    func()

	// Each gate makes the member hang in one kind of step.
	reports, deletions, loads *gate
	// isolated hides the master from the member when it next registers.
	isolated atomic.Bool
}

// gatedStore is a member's copies, as its client sees them.
type gatedStore struct {
	*fakestore0.Store
	reports, deletions *gate
}

func (s gatedStore) Changes() ([]block.Copy, block.Digest) {
	s.reports.pass()
	return s.Store.Changes()
}

func (s gatedStore) Drop(ids ...block.VersionID) {
	s.deletions.pass()
	s.Store.Drop(ids...)
}

func (c *cluster) connect(self block.Node, lastRun uint64) (*member, error) {
	return c.connectThrough(c.listen(), self, lastRun)
}

// connectThrough starts a member that already holds some copies.
func (c *cluster) connectThrough(endpoint *wire.Endpoint, self block.Node, lastRun uint64, held ...block.Copy) (_ *member, err error) {
	self.Addr = endpoint.Addr()
	m := &member{t: c.t, self: self, endpoint: endpoint, copies: fakestore0.New(), reports: newGate(), deletions: newGate(), loads: newGate()}
	for _, one := range held {
		m.copies.Set(one)
	}
	m.Client, err = client.Connect(c.t.Context(), client.Config{
		Self: self, LastRun: lastRun, Endpoint: endpoint, Store: gatedStore{m.copies, m.reports, m.deletions}, Timeout: testPatience, Log: quiet,
		Masters: func() []block.Node {
			if m.isolated.Load() {
				return nil
			}
			return []block.Node{{Addr: *c.addr.Load()}}
		},
		AddReplica: func(a proto.ReplicaRequest) error { return addReplicaTo(m.copies, a) },
		Load:       func() proto.Load { m.loads.pass(); return proto.Load{} },
	})
	if err != nil {
		endpoint.Close()
		return nil, err
	}
	m.leave = sync.OnceFunc(func() {
		m.reports.open()
		m.deletions.open()
		m.loads.open()
		m.Close()
		endpoint.Close()
	})
	c.t.Cleanup(m.leave)
	return m, nil
}

func (c *cluster) join(name string) *member {
	m, err := c.connect(block.Node{ID: block.NodeID(name), Name: name}, 0)
	require.NoError(c.t, err)
	return m
}

// fallSilent stops heartbeats and answers, without a word to the master.
func (m *member) fallSilent() {
	m.stopHeartbeats()
	require.NoError(m.t, m.endpoint.Close())
}

// stopHeartbeats keeps the member from reporting or registering until its reports gate opens.
func (m *member) stopHeartbeats() {
	m.reports.shut.Store(true)
	m.reports.awaitCaller(m.t)
}

// find returns the entry with a name in the root, or nil.
func (m *member) find(name string) *catalog.Entry {
	view, err := m.Names.Lookup(m.t.Context(), inRoot(name))
	if err != nil {
		require.ErrorIs(m.t, err, block.ErrNotFound)
	}
	return view.Entry
}

func (m *member) change(op catalog.Op) proto.View {
	view, err := m.Names.Change(m.t.Context(), op)
	require.NoError(m.t, err)
	return view
}

func (m *member) creation(name string) *catalog.Create {
	return &catalog.Create{At: inRoot(name), Ino: block.Ino(m.NewID()), Mode: syscall.S_IFREG}
}

func (m *member) newClaim(file block.Ino) proto.Claim {
	return proto.Claim{ID: m.NewID(), File: file, Version: block.VersionID(m.NewID()), Exclusive: true}
}

// beginPut makes the file of a first put, and claims it.
func (m *member) beginPut(name string) proto.Claim {
	create := m.creation(name)
	create.FirstPut = true
	claim := m.newClaim(create.Ino)
	_, _, err := m.Claims.Create(m.t.Context(), claim, create)
	require.NoError(m.t, err)
	return claim
}

// prepare stores a claim's version, and makes it pending.
func (m *member) prepare(claim proto.Claim, levelName string) {
	level, err := block.ParseLevel(levelName)
	require.NoError(m.t, err)
	held := block.Copy{Version: claim.Version, Tiers: block.Memory}
	if level.Disk() {
		held.Tiers = block.Disk
	}
	m.copies.Set(held)
	prepare := catalog.Prepare{Ino: claim.File, Pending: catalog.Pending{Version: block.Version{ID: claim.Version, Level: level}}}
	require.NoError(m.t, m.Claims.Prepare(m.t.Context(), claim, prepare, map[block.NodeID]block.Copy{m.self.ID: held}))
}

func (m *member) put(name, level string) proto.Claim {
	claim := m.beginPut(name)
	m.prepare(claim, level)
	require.NoError(m.t, m.Claims.Release(m.t.Context(), claim, true))
	return claim
}

// addReplicaTo gives a store a replica on disk.
func addReplicaTo(copies *fakestore0.Store, a proto.ReplicaRequest) error {
	copies.Set(block.Copy{Version: a.Version.ID, Tiers: block.Disk})
	return nil
}

func inRoot(name string) catalog.Key { return catalog.Key{Dir: block.Root, Name: name} }

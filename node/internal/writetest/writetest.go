// Package writetest gives tests a Publisher that needs no network: a real store, and a
// real catalog behind a master that runs in the caller's goroutine.
package writetest

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/activity"
	"github.com/blockfs/blockfs/node/local"
	"github.com/blockfs/blockfs/node/publish"
	"github.com/blockfs/blockfs/node/read"
	"github.com/blockfs/blockfs/store"
)

// Self is the node of every Publisher here.
const Self block.NodeID = "self"

// Master stands in for the master of a cluster with one node.
type Master struct {
	lastID atomic.Uint64

	mu       sync.Mutex
	catalog  *catalog.Catalog
	claims   map[uint64]proto.Claim
	failures map[string][]error
	deferred map[block.Ino]*catalog.Create // nil unless creates are deferred
}

// New returns a Publisher and its master.
func New(t *testing.T) (*publish.Publisher, *Master, *task.Group) {
	t.Helper()
	dir, log, tasks := t.TempDir(), slog.New(slog.DiscardHandler), task.NewGroup()
	s, err := store.Open(store.Config{Cluster: "cluster", Node: Self, Memory: 4 << 20, Disks: []store.Disk{{Dir: dir}}, State: dir, Log: log})
	require.NoError(t, err)
	t.Cleanup(func() {
		tasks.Stop()
		tasks.Wait()
		require.NoError(t, s.Close())
	})
	m := &Master{catalog: catalog.New(), claims: map[uint64]proto.Claim{}, failures: map[string][]error{}}
	require.NoError(t, m.apply(catalog.Op{Start: &catalog.Start{Cluster: "cluster", Node: Self}}))
	m.lastID.Store(1 << 40)
	counters := activity.New()
	return &publish.Publisher{
		Self: Self, Life: tasks.Context(), Store: s, Room: local.New(tasks.Context(), s, m), Counters: counters, Log: log,
		Master:   publish.Master{NewID: m.NewID, Names: m, Claims: m, Locator: m, Locks: m},
		Versions: read.NewReader(read.Config{Self: block.Node{ID: Self}, Store: s, Names: m, Counters: counters, Tasks: tasks, Log: log}),
	}, m, tasks
}

// FailNext has the next call of a method fail, with no effect.
func (m *Master) FailNext(method string, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failures[method] = append(m.failures[method], err)
}

// call runs a method's work under the lock, unless the method is to fail.
func (m *Master) call(method string, work func() error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if queued := m.failures[method]; len(queued) > 0 {
		m.failures[method] = queued[1:]
		return queued[0]
	}
	return work()
}

// Claims counts those that are held, and are not idle.
func (m *Master) Claims() (count int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, claim := range m.claims {
		if !claim.Idle {
			count++
		}
	}
	return count
}

// NewID returns a number that it has not returned before.
func (m *Master) NewID() uint64 { return m.lastID.Add(1) }

func (m *Master) apply(op catalog.Op) error {
	txn := catalog.NewTxn(0, op)
	txn.Time = time.Now().UnixNano()
	return m.catalog.Apply(txn).Err
}

func (m *Master) view(key catalog.Key) (proto.View, error) {
	if e := m.catalog.Get(key); e != nil {
		return proto.View{Entry: e}, nil
	}
	return proto.View{}, block.ErrNotFound
}

// Lookup returns an entry.
func (m *Master) Lookup(_ context.Context, key catalog.Key) (view proto.View, err error) {
	err = m.call("Lookup", func() error { view, err = m.view(key); return err })
	return view, err
}

// Change applies an operation. Unlike the real one it returns no entry.
func (m *Master) Change(_ context.Context, op catalog.Op) (proto.View, error) {
	return proto.View{}, m.call("Change", func() error { return m.apply(op) })
}

// Sync does nothing, unless it is to fail.
func (m *Master) Sync(context.Context) error { return m.call("Sync", func() error { return nil }) }

// Acquire grants any claim on a file that exists.
func (m *Master) Acquire(_ context.Context, claim proto.Claim) (view proto.View, _ proto.Advice, err error) {
	err = m.call("Acquire", func() error {
		if view, err = m.view(catalog.Self(claim.File)); err != nil {
			return block.ErrClaimLost
		}
		m.claims[claim.ID] = claim
		return nil
	})
	return view, proto.Advice{}, err
}

// Create makes a file and claims it.
func (m *Master) Create(ctx context.Context, claim proto.Claim, create *catalog.Create) (proto.View, proto.Advice, error) {
	if _, err := m.Change(ctx, catalog.Op{Create: create}); err != nil {
		return proto.View{}, proto.Advice{}, err
	}
	return m.Acquire(ctx, claim)
}

// Prepare makes a version pending.
func (m *Master) Prepare(_ context.Context, _ proto.Claim, prepare catalog.Prepare, _ map[block.NodeID]block.Copy) error {
	return m.call("Prepare", func() error { return cmp.Or(m.sendCreate(prepare.Ino), m.apply(catalog.Op{Prepare: &prepare})) })
}

// Withdraw takes a pending version back, unless it has been published.
func (m *Master) Withdraw(_ context.Context, claim proto.Claim) (published bool, err error) {
	err = m.call("Withdraw", func() error {
		m.resolve(claim, false)
		view, _ := m.view(catalog.Self(claim.File))
		published = view.Entry != nil && view.Version.ID == claim.Version
		return nil
	})
	return published, err
}

// Publish publishes a pending version, and keeps its claim.
func (m *Master) Publish(_ context.Context, claim proto.Claim) error {
	return m.call("Publish", func() error {
		m.resolve(claim, true)
		return nil
	})
}

// IsOpen reports what the catalog says.
func (m *Master) IsOpen(ctx context.Context, file block.Ino) (bool, error) {
	view, err := m.Lookup(ctx, catalog.Self(file))
	return err == nil && view.OpenOn != "", err
}

// Release ends a claim.
func (m *Master) Release(_ context.Context, claim proto.Claim, publish bool) error {
	return m.call("Release", func() error {
		m.resolve(claim, publish)
		delete(m.claims, claim.ID)
		return nil
	})
}

// PublishPending does what the master does with the pending versions of a node that counts as dead.
func (m *Master) PublishPending() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, claim := range m.claims {
		m.resolve(claim, true)
	}
}

func (m *Master) resolve(claim proto.Claim, publish bool) {
	_ = m.apply(catalog.Op{Resolve: &catalog.Resolve{Ino: claim.File, Version: claim.Version, Publish: publish}}) // there may be none
}

// Check finds no lost lock, unless it is to fail.
func (m *Master) Check(context.Context, block.Ino) error {
	return m.call("Check", func() error { return nil })
}

// Test finds no lock in the way, unless it is to fail.
func (m *Master) Test(context.Context, proto.Lock) (proto.Lock, error) {
	return proto.Lock{}, m.call("Test", func() error { return nil })
}

// CheckSynced is Lookup, since the only node that can have a synced draft is up.
func (m *Master) CheckSynced(ctx context.Context, file block.Ino) (proto.View, error) {
	return m.Lookup(ctx, catalog.Self(file))
}

// The rest have nothing to do in a cluster of one node.

//revive:disable:exported
func (*Master) Update(proto.Claim)                         {}
func (*Master) AwaitTurn(context.Context, block.Ino) error { return nil }
func (*Master) MayHaveLost() bool                          { return false }
func (*Master) Report()                                    {}
func (*Master) Reclaim(context.Context) error              { return nil }
func (*Master) ReportEvictions(context.Context) error      { return nil }
func (*Master) Cached(block.Ino) []proto.View              { return nil }

func (*Master) AwaitFirstPut(context.Context, block.Ino) (proto.View, error) {
	return proto.View{}, block.ErrBusy
}

func (*Master) Locate(context.Context, block.VersionID) ([]proto.Location, error) { return nil, nil }

func (*Master) Place(context.Context, proto.PlaceRequest) (proto.PlaceReply, error) {
	return proto.PlaceReply{}, nil
}

//revive:enable:exported

// Published returns the bytes of a file's published version.
func Published(t *testing.T, p *publish.Publisher, file block.Ino) string {
	t.Helper()
	view, err := p.Master.Names.Lookup(t.Context(), catalog.Self(file))
	require.NoError(t, err)
	version, err := p.Versions.Get(t.Context(), view)
	require.NoError(t, err)
	defer version.Close()
	data := make([]byte, view.Version.Length())
	_, err = version.ReadAt(t.Context(), data, 0)
	require.NoError(t, err)
	return string(data)
}

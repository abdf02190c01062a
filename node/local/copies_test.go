package local_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node/internal/storetest"
	"github.com/blockfs/blockfs/node/local"
	"github.com/blockfs/blockfs/store"
)

const chunk = block.ChunkSize

// fakeMaster knows one version to be garbage.
type fakeMaster struct {
	store                     *store.Store
	garbage                   block.VersionID
	reclaims, evictionReports int
}

func (m *fakeMaster) Report() { m.store.Drop(m.garbage) }

func (m *fakeMaster) Reclaim(context.Context) error {
	m.reclaims++
	m.Report()
	return nil
}

func (m *fakeMaster) ReportEvictions(context.Context) error {
	m.evictionReports++
	return nil
}

func TestOnlyLackOfSpaceIsRetriedAndOnlyOnce(t *testing.T) {
	m := &fakeMaster{store: storetest.Open(t, chunk)}
	copies := local.New(t.Context(), m.store, m)
	for failure, want := range map[error]int{nil: 1, block.ErrIO: 1, block.ErrNoSpace: 2} {
		attempts := 0
		require.Equal(t, failure, copies.WithRoom(func() error { attempts++; return failure }))
		require.Equal(t, want, attempts)
	}
	require.Equal(t, 1, m.reclaims)
}

func TestGarbageGoesBeforeALiveReplicaIsEvicted(t *testing.T) {
	m := &fakeMaster{store: storetest.Open(t, 5*chunk/2), garbage: 2}
	copies, data := local.New(t.Context(), m.store, m), storetest.Random(chunk)
	level, err := block.ParseLevel("MEMORY_ONLY")
	require.NoError(t, err)
	put := func(id block.VersionID) {
		before := m.store.DroppedReplicas()
		w, err := copies.Create(func() (*store.Writer, error) { return m.store.Create(store.Spec{Version: id, Level: level}) })
		require.NoError(t, err)
		defer w.Close()
		require.NoError(t, w.WriteAt(data, 0))
		require.NoError(t, copies.Seal(w, id, false))
		require.NoError(t, copies.ReportEvictionsSince(before))
	}
	put(1)
	put(2)
	put(3)
	require.Equal(t, []block.VersionID{1, 3}, m.store.Versions())
	require.Zero(t, m.evictionReports)
	put(4)
	require.Equal(t, []block.VersionID{3, 4}, m.store.Versions())
	require.Equal(t, 1, m.evictionReports)
}

func TestReservedMemoryComesBack(t *testing.T) {
	m := &fakeMaster{store: storetest.Open(t, 4*chunk)}
	copies := local.New(t.Context(), m.store, m)
	_, err := copies.Reserve(0)
	require.ErrorIs(t, err, block.ErrInvalid)
	release, err := copies.Reserve(chunk)
	require.NoError(t, err)
	require.EqualValues(t, chunk, m.store.Usage().Reserved)
	release()
	require.Zero(t, m.store.Usage().Reserved)
}

package index

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

func prefetched(level block.Level) Spec {
	return Spec{Level: level, Role: block.Cached, Prefetched: true}
}

func TestAPrefetchedCopyIsChargedButUnknownUntilItIsListed(t *testing.T) {
	f := newFixture(t, 8*page)
	read, unread := f.put(prefetched(memoryOnly), page), f.put(prefetched(memoryOnly), page)
	changes, digest := f.Changes()
	require.Empty(t, changes)
	require.Zero(t, digest)
	require.Empty(t, f.Versions())
	require.EqualValues(t, 2*page, f.Usage().Cached.Memory)

	require.True(t, f.ListPrefetched(read))
	f.carryOut(f.DropPrefetched(read, unread))
	require.False(t, f.ListPrefetched(unread))
	changes, _ = f.Changes()
	require.Equal(t, []block.Copy{{Version: read, Tiers: block.Memory, Role: block.Cached}}, changes)
	require.Equal(t, []block.VersionID{unread}, f.deleted)
	require.EqualValues(t, page, f.Usage().Used.Memory)
	require.Zero(t, f.memory.prefetchedBytes)
	due, _ := f.CheckDue(f.open(read, page))
	require.Equal(t, NoCheck, due)
}

func TestPrefetchedCopiesGetHalfOfWhatReplicasLeaveAndGiveWayToThem(t *testing.T) {
	f := newFixture(t, 6*page)
	replica := f.put(Spec{Level: memoryOnly}, 2*page)
	first, second := f.put(prefetched(memoryOnly), page), f.put(prefetched(memoryOnly), page)
	_, err := f.tryStart(prefetched(memoryOnly), Placement{Size: page})
	require.ErrorIs(t, err, block.ErrNoSpace)

	f.put(Spec{Level: memoryOnly}, 4*page)
	require.Equal(t, []block.VersionID{first, second}, f.deleted)
	require.False(t, f.ListPrefetched(first))
	require.Equal(t, "memory", f.tiers(replica))
	require.Zero(t, f.memory.prefetchedBytes)
}

func TestAPrefetchedCopyNeverTakesThePlaceOfAnother(t *testing.T) {
	f := newFixture(t, 8*page)
	spec := prefetched(memoryOnly)
	spec.Version = f.put(spec, page)
	require.Zero(t, f.put(spec, page), "a second one was sealed")
	f.put(Spec{Version: spec.Version, Level: memoryOnly}, page)
	require.False(t, f.ListPrefetched(spec.Version))
	f.carryOut(f.DropPrefetched(spec.Version))
	require.Equal(t, block.Replica, f.State(spec.Version).Role)
	require.EqualValues(t, page, f.Usage().Used.Memory)
}

func TestPrefetchedCopiesGoWithTheirDisk(t *testing.T) {
	f := newFixture(t, 0, 0)
	id := f.put(prefetched(memoryAndDisk), page)
	f.DetachDisk(0, block.ErrIO, block.ErrIO)
	require.False(t, f.ListPrefetched(id))
}

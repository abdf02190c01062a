package master

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

func (m *member) holdersOf(id block.VersionID) (names []string) {
	locations, err := m.Copies.Locate(m.t.Context(), id)
	require.NoError(m.t, err)
	for _, location := range locations {
		names = append(names, location.Node.Name)
	}
	return names
}

func TestOnlyCopiesWithNeitherNameNorClaimAreCollected(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	named, removed, claimed := a.put("named", "DISK_ONLY_2"), a.put("removed", "DISK_ONLY"), a.beginPut("claimed")
	stray := block.VersionID(b.NewID())
	for _, id := range []block.VersionID{named.Version, removed.Version, claimed.Version, stray} {
		b.copies.Set(block.Copy{Version: id, Tiers: block.Disk})
	}
	a.change(catalog.Op{Remove: &catalog.Remove{At: inRoot("removed")}})
	eventually(t, "the garbage goes", func() bool {
		return !a.copies.Has(removed.Version) && !b.copies.Has(removed.Version) && !b.copies.Has(stray)
	})
	require.NoError(t, b.Copies.Reclaim(t.Context()))
	require.True(t, b.copies.Has(claimed.Version))

	require.NoError(t, a.Claims.Release(t.Context(), claimed, false))
	eventually(t, "the abandoned draft's replica goes", func() bool { return !b.copies.Has(claimed.Version) })
	require.True(t, a.copies.Has(named.Version) && b.copies.Has(named.Version))
}

func TestNameGoesWithItsLastCopyOnlyIfThatWasInMemory(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	a.put("memory", "MEMORY_ONLY")
	onDisk := a.put("disk", "DISK_ONLY")
	a.leave()
	eventually(t, "the name goes", func() bool { return b.find("memory") == nil })

	require.Empty(t, b.holdersOf(onDisk.Version))
	status, err := b.Admin.Status(t.Context(), true)
	require.NoError(t, err)
	require.Equal(t, proto.Census{Blocks: 1, Lost: 1}, status.Census)
	require.Equal(t, []string{"a"}, status.Away)
}

func TestDigestMismatchBringsAFullReport(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	id := a.put("x", "DISK_ONLY").Version
	a.Copies.Report()
	a.copies.SetUnreported(block.Copy{Version: id})
	b.copies.SetUnreported(block.Copy{Version: id, Tiers: block.Disk})
	eventually(t, "the master learns that the copy has moved", func() bool {
		holders := a.holdersOf(id)
		return len(holders) == 1 && holders[0] == "b"
	})
}

func TestNodesRebuildARestartedMaster(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	stored, open := a.put("stored", "MEMORY_ONLY"), a.beginPut("open")
	lock := proto.Lock{File: stored.File, End: math.MaxInt64, Mode: proto.Exclusive}
	require.NoError(t, a.Locks.Set(t.Context(), lock, false, 0))
	c.restartMaster()

	require.Equal(t, []string{"a"}, b.holdersOf(stored.Version))
	require.ErrorIs(t, b.Locks.Set(t.Context(), lock, false, 0), block.ErrLocked)
	b.requireMustWait(open.File)
	a.prepare(open, "DISK_ONLY")
	require.NoError(t, a.Claims.Release(t.Context(), open, true))
	require.Equal(t, open.Version, b.find("open").Version.ID)
	require.Greater(t, c.join("c").NewID(), b.NewID(), "ids never come again")
}

func TestRegistrationIsRefused(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a := c.join("a")
	_, err := c.connect(block.Node{ID: "other", Name: "a"}, 0)
	require.ErrorIs(t, err, block.ErrExists, "the name is taken")
	_, err = c.connect(block.Node{ID: "b", Name: "b"}, a.Run()+1)
	require.ErrorIs(t, err, block.ErrRefused, "the node has known a later catalog")
}

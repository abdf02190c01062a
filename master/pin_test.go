package master

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/master/catalog"
)

func TestHoldersFollowThePinsAboveTheirBlocks(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	holder, other := c.join("holder"), c.join("other")
	x, dir := holder.put("x", "DISK_ONLY"), other.creation("dir")
	dir.Mode = syscall.S_IFDIR
	inside := catalog.Key{Dir: dir.Ino, Name: "x"}
	holder.Copies.Report()
	for i, step := range []struct {
		op     catalog.Op
		pinned bool
	}{
		{catalog.Op{Create: dir}, false},
		{catalog.Op{SetPin: &catalog.SetPin{Ino: dir.Ino, Pinned: true}}, false},
		{catalog.Op{Rename: &catalog.Rename{From: inRoot("x"), To: inside}}, true},
		{catalog.Op{SetPin: &catalog.SetPin{Ino: x.File, Pinned: true}}, true},
		{catalog.Op{SetPin: &catalog.SetPin{Ino: x.File}}, true},
		{catalog.Op{Rename: &catalog.Rename{From: inside, To: inRoot("x")}}, false},
		{catalog.Op{SetPin: &catalog.SetPin{Ino: dir.At.Dir, Pinned: true}}, true},
		{catalog.Op{SetPin: &catalog.SetPin{Ino: dir.At.Dir}}, false},
	} {
		other.change(step.op)
		require.NoError(t, other.Copies.AwaitPins(t.Context()))
		require.Equal(t, step.pinned, holder.copies.Get(x.Version).Pinned, "step %d", i)
	}
}

func TestNewVersionOfAPinnedBlockIsPinned(t *testing.T) {
	t.Parallel()
	a := newCluster(t).join("a")
	claim := a.newClaim(a.put("x", "DISK_ONLY").File)
	a.change(catalog.Op{SetPin: &catalog.SetPin{Ino: claim.File, Pinned: true}})
	_, advice, err := a.Claims.Acquire(t.Context(), claim)
	require.NoError(t, err)
	require.True(t, advice.Pinned)

	a.prepare(claim, "DISK_ONLY")
	require.NoError(t, a.Claims.Release(t.Context(), claim, true))
	require.NoError(t, a.Copies.AwaitPins(t.Context()))
	require.True(t, a.copies.Get(claim.Version).Pinned)
}

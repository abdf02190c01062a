package index

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

func TestOrderOfEviction(t *testing.T) {
	f := newFixture(t, 5*page, 0)
	pinned := f.put(Spec{Level: memoryOnly, Pinned: true}, page)
	oldest := f.put(Spec{Level: memoryOnly}, page)
	resident := f.put(Spec{Level: memoryAndDisk}, page)
	replaced := f.put(Spec{Level: memoryOnly}, page)
	cached := f.put(Spec{Level: memoryOnly, Role: block.Cached}, page)

	f.put(Spec{Level: memoryOnly, Replaces: replaced}, 4*page)
	require.Equal(t, []block.VersionID{cached, replaced, oldest}, f.deleted)
	require.Equal(t, "memory", f.tiers(pinned))
	require.Equal(t, "disk", f.tiers(resident))
	require.False(t, f.resident[f.open(resident, page).File])
	require.EqualValues(t, 2, f.DroppedReplicas())
}

func TestNoEvictDisplacesOnlyCachedCopies(t *testing.T) {
	f := newFixture(t, 2*page)
	f.put(Spec{Level: memoryOnly}, page)
	cached := f.put(Spec{Level: memoryOnly, Role: block.Cached}, page)
	_, err := f.tryStart(Spec{Level: memoryOnly, EvictsOnlyCached: true}, Placement{Size: 2 * page})
	require.ErrorContains(t, err, "without evicting a replica")
	require.Empty(t, f.deleted)
	f.put(Spec{Level: memoryOnly, EvictsOnlyCached: true}, page)
	require.Equal(t, []block.VersionID{cached}, f.deleted)
}

func TestGreedyDraftLeavesRoomForOthers(t *testing.T) {
	f := newFixture(t, 10*page)
	grow := func(size int64) error {
		_, err := f.Grow(f.start(Spec{Level: memoryOnly}, Placement{}), size, true)
		return err
	}
	require.ErrorIs(t, grow(11*page), block.ErrNoSpace)
	require.NoError(t, grow(10*page))
	require.NoError(t, grow(6*page))
	require.ErrorIs(t, grow(6*page), block.ErrNoSpace)
}

func TestPlacementPassesOverDisksThatCannotTakeADraft(t *testing.T) {
	for name, spoil := range map[string]func(*fixture, *Volume){
		"hung":           func(_ *fixture, v *Volume) { setHung(v, true) },
		"full":           func(f *fixture, v *Volume) { f.SetMeasured(v, Space{Inodes: plenty.Inodes}) },
		"out of inodes":  func(f *fixture, v *Volume) { f.SetMeasured(v, Space{Bytes: plenty.Bytes}) },
		"out of service": func(f *fixture, _ *Volume) { f.DetachDisk(0, block.ErrIO, block.ErrIO) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 0, 0, 0)
			spoil(f, f.volumes[0])
			require.NotEqual(t, Usable, f.Disks()[0].Condition)
			for range 20 {
				require.Same(t, f.volumes[1], f.start(Spec{Level: diskOnly}, Placement{}).File().Volume())
			}
		})
	}
}

func TestDraftsAreSpreadOverTheDisksWhateverTheirIDs(t *testing.T) {
	for stride := range block.VersionID(40) {
		f := newFixture(t, 0, 0, 0)
		var onFirst [2]int // of the even drafts, and of the odd ones
		for n := range 16 {
			spec := Spec{Version: block.VersionID(n+1) * (stride + 1), Role: block.Replica, Level: diskOnly}
			if f.start(spec, Placement{}).File().Volume() == f.volumes[0] {
				onFirst[n%2]++
			}
		}
		require.InDeltaSlice(t, []int{4, 4}, onFirst[:], 1, "every %d ids", stride+1)
	}
}

func TestFileCanBeEmptiedOnAFullDisk(t *testing.T) {
	f := newFixture(t, 0, page)
	full := f.put(Spec{Level: diskOnly}, page)
	require.ErrorIs(t, f.CheckDisks(), block.ErrNoSpace)
	d := f.start(Spec{Level: diskOnly, Replaces: full}, Placement{})
	_, err := f.Grow(d, page, true)
	require.ErrorIs(t, err, block.ErrNoSpace)
	_, err = f.Grow(d, page, false)
	require.NoError(t, err)
}

func TestCachedCopyGivesUpItsInode(t *testing.T) {
	f := newFixture(t, 0, 0)
	cached := f.put(Spec{Level: diskOnly, Role: block.Cached}, page)
	f.SetMeasured(f.volumes[0], Space{Bytes: plenty.Bytes, Inodes: 10})
	f.put(Spec{Level: diskOnly}, page)
	require.Equal(t, []block.VersionID{cached}, f.deleted)
	require.ErrorContains(t, f.CheckDisks(), "no disk has an inode")
}

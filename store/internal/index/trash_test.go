package index

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/layout"
)

func (f *fixture) finalName(id block.VersionID) Location {
	return Location{f.volumes[0], layout.Name{Version: id}}
}

// requireRenameWaitsFor runs in a synctest bubble.
func (f *fixture) requireRenameWaitsFor(id block.VersionID, event func()) {
	began := make(chan struct{}, 1)
	go func() { f.BeginRename(f.finalName(id)); began <- struct{}{} }()
	synctest.Wait()
	require.Empty(f.t, began)
	event()
	<-began
}

func TestRenameWaitsForTheDeletionOfItsName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, 0, 0)
		id := f.put(Spec{Level: diskOnly}, page)
		deletions := f.Drop(id)
		require.Equal(t, []*Deletion(deletions), f.DeletionsInProgress())
		f.requireRenameWaitsFor(id, func() { f.carryOut(deletions) })
		require.Empty(t, f.DeletionsInProgress())
	})
}

func TestDropDuringARenameDeletesOnlyIfThatFails(t *testing.T) {
	for _, succeeds := range []bool{true, false} {
		f := newFixture(t, 0, 0)
		id := f.put(Spec{Level: diskOnly}, page)
		again := f.start(Spec{Version: id, Level: diskOnly}, Placement{Temporary: true})
		require.True(t, again.NeedsRename(id))
		f.BeginRename(f.finalName(id))
		require.Empty(t, f.Drop(id))
		if succeeds {
			f.sealAndClose(again, Content{FileInfo: infoOf(page)})
			require.Empty(t, f.deleted)
			require.Equal(t, "disk", f.tiers(id))
		} else {
			f.carryOut(f.CancelRename(f.finalName(id)))
			require.Equal(t, []block.VersionID{id}, f.deleted)
		}
	}
}

func TestDeletionsWaitForAHungDisk(t *testing.T) {
	f := newFixture(t, 0, 0)
	id, v := f.put(Spec{Level: diskOnly}, page), f.volumes[0]
	setHung(v, true)
	require.Empty(t, f.Drop(id))
	require.Empty(t, f.ResumeDeletions(v))
	setHung(v, false)
	f.carryOut(f.ResumeDeletions(v))
	require.Equal(t, []block.VersionID{id}, f.deleted)
}

func TestRenameStopsWaitingWhenItsHungDiskIsDetached(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, 0, 0)
		id := f.put(Spec{Level: diskOnly}, page)
		setHung(f.volumes[0], true)
		require.Empty(t, f.Drop(id))
		f.requireRenameWaitsFor(id, func() { f.DetachDisk(0, block.ErrIO, block.ErrIO) })
	})
}

func TestNothingIsDeletedFromADetachedDisk(t *testing.T) {
	f := newFixture(t, 0, 0)
	id, d := f.put(Spec{Level: diskOnly}, page), f.start(Spec{Level: diskOnly}, Placement{})
	require.True(t, f.DetachDisk(0, block.ErrBusy, block.ErrIO))
	require.False(t, f.DetachDisk(0, block.ErrBusy, block.ErrIO))
	require.Empty(t, f.tiers(id))
	_, err := f.Seal(d, d.Name().Version, Content{FileInfo: infoOf(page)})
	require.ErrorIs(t, err, block.ErrIO)
	require.Empty(t, f.CloseDraft(d))
}

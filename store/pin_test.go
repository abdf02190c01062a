package store

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

func (f *fixture) pin(v block.Version, pinned bool) {
	f.Pin(block.Pin{Version: v.ID, Level: v.Level, Pinned: pinned})
	require.Equal(f.t, pinned, f.State(v.ID).Pinned)
}

func TestPinnedCopyIsSparedUntilUnpinned(t *testing.T) {
	f, v := fillMemory(t, inMemory, Spec{Level: memoryOnly, Pinned: true}, inMemory)
	f.pin(v[0], true)
	f.requireNoRoom(inMemory, 2*page)
	f.put(inMemory, random(page))
	f.requireTiers(v, "memory", "memory", "")
	f.pin(v[0], false)
	f.put(inMemory, random(2*page))
	f.requireTiers(v, "", "memory", "")
}

func TestPinBringsAReplicaIntoMemoryIfThereIsRoom(t *testing.T) {
	f, v := fillMemory(t, Spec{Level: memoryAndDisk})
	v = append(v, f.put(Spec{Level: diskOnly}, random(page)))
	f.pin(v[1], true)
	f.pin(v[0], true)
	f.requireTiers(v, "disk", "memory,disk")
	f.pin(v[1], false)
	f.requireTiers(v, "disk", "disk")
	f.Drop(v[0].ID, v[1].ID)
	f.Pin(block.Pin{Version: v[0].ID, Pinned: true})
	f.requireEmpty()
}

// storing returns a store with 100 pages of memory, and so many blocks of a page.
func storing(t *testing.T, blocks int, spec Spec) *fixture {
	f := newFixture(t, block.Space{Memory: 100 * page})
	for range blocks {
		f.put(spec, random(page))
	}
	return f
}

func (f *fixture) requirePages(used, reserved int64) {
	usage := f.Usage()
	require.Equal(f.t, [2]int64{used * page, reserved * page}, [2]int64{usage.Used.Memory, usage.Reserved})
}

func TestReserveEvictsDownToHalfTheBudget(t *testing.T) {
	f := storing(t, 70, Spec{Level: memoryAndDisk})
	require.ErrorIs(t, f.Reserve(50*page+1), block.ErrNoSpace)
	f.requirePages(70, 0)
	require.NoError(t, f.Reserve(50*page))
	f.requirePages(50, 50)
	require.EqualValues(t, 70*page, f.Usage().Used.Disk)
}

func TestRefusedReservationSaysWhatIsFree(t *testing.T) {
	f := storing(t, 40, inMemory)
	require.NoError(t, f.Reserve(30*page))
	require.ErrorContains(t, f.Reserve(40*page), "120 KiB is free")
	f.requirePages(40, 30)
}

func TestStorageNeverTakesAReservationBack(t *testing.T) {
	f := storing(t, 10, inMemory)
	require.NoError(t, f.Reserve(80*page))
	f.requireNoRoom(inMemory, 25*page)
	f.requirePages(10, 80)
	f.Unreserve(80 * page)
	f.put(inMemory, random(25*page))
	f.requirePages(35, 0)
}

func TestReserveSparesPinnedCopies(t *testing.T) {
	f := storing(t, 70, Spec{Level: memoryOnly, Pinned: true})
	require.ErrorContains(t, f.Reserve(31*page), "120 KiB is free")
	require.NoError(t, f.Reserve(30*page))
	f.requirePages(70, 30)
}

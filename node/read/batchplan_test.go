package read

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// planFixture carries out a plan at once, so a read waits only if its block was in no batch.
type planFixture struct {
	*batchPlan
	t     *testing.T
	views []proto.View // in the order of writing
	local map[block.VersionID]bool

	misses, fetched, scanned int
}

// newPlanFixture deals blocks of one size out to some directories.
func newPlanFixture(t *testing.T, blocks, dirs int, size int64) *planFixture {
	f := &planFixture{batchPlan: newBatchPlan(), t: t, local: map[block.VersionID]bool{}}
	for i := range blocks {
		f.views = append(f.views, proto.View{Entry: &catalog.Entry{
			Dirent: catalog.Dirent{Parent: block.Ino(i % dirs), Ino: block.Ino(i + 1)},
			Inode:  catalog.Inode{Version: block.Version{ID: block.VersionID(i + 1), Size: size}},
		}})
	}
	return f
}

func (f *planFixture) read(i int) {
	if f.noteRead(f.views[i]) == nil {
		f.misses++
	}
	f.forget(f.views[i].Version.ID)
	f.local[f.views[i].Version.ID] = true
	if at, ok := f.takeScan(); ok {
		f.scan(at.dir)
	}
	for next, ok := f.takeBatch(); ok; next, ok = f.takeBatch() {
		require.LessOrEqual(f.t, len(next.views), MaxBatchLength)
		require.LessOrEqual(f.t, int64(len(next.views))*next.views[0].Version.Size, int64(block.ChunkSize))
		f.fetched += len(next.views)
		close(next.done)
	}
}

func (f *planFixture) scan(dir block.Ino) {
	var found []proto.View
	entries := 0
	for _, view := range f.views {
		if view.Parent != dir {
			continue
		}
		if entries++; !f.local[view.Version.ID] {
			found = append(found, view)
		}
	}
	f.scanned += entries
	f.addCandidates(found, entries)
}

func shuffled(n int) []int { return rand.New(rand.NewPCG(1, 2)).Perm(n) }

func TestAShuffledEpochSeldomWaitsAndFetchesNothingTwice(t *testing.T) {
	const blocks = 5000
	for _, dirs := range []int{1, 25} {
		for _, size := range []int64{1, MaxBatchedSize} {
			f := newPlanFixture(t, blocks, dirs, size)
			for _, i := range shuffled(blocks) {
				f.read(i)
			}
			require.Less(t, f.misses, blocks/25)
			require.Equal(t, blocks, f.misses+f.fetched)
			require.Empty(t, f.unread)
			require.Zero(t, f.unreadWeight)
		}
	}
}

func TestReadingInOrderStaysALittleAhead(t *testing.T) {
	f := newPlanFixture(t, 5000, 1, 6000)
	for i := range 1000 {
		f.read(2000 + i)
	}
	require.Equal(t, freeReads+1, f.misses)
	require.LessOrEqual(t, len(f.unread), missCredit)
}

func TestASampleDoesNotPullItsDirectory(t *testing.T) {
	const blocks, sample = 50_000, 50
	f := newPlanFixture(t, blocks, 1, 6000)
	for n, i := range shuffled(blocks)[:sample] {
		f.read(i)
		require.LessOrEqual(t, f.fetched, max(n+1-freeReads, 0)*missCredit)
	}
	require.Equal(t, blocks, f.scanned)
}

func TestAShardThatIsReadInOrderIsFetchedAheadOnlyIfItIsDense(t *testing.T) {
	const blocks = 20_000
	for _, shards := range []int{2, 8, 32, 100} {
		f := newPlanFixture(t, blocks, 1, 6000)
		for i := 0; i < blocks; i += shards {
			f.read(i)
		}
		require.LessOrEqual(t, f.fetched, firstWaits*missCredit+blocks/shards*(orderedCredit+1))
		if shards < orderedCredit {
			require.Less(t, f.misses, blocks/shards/25)
		}
	}
}

func TestCreditIsNotSavedUpForAnotherDirectory(t *testing.T) {
	const blocks = 4000
	f := newPlanFixture(t, blocks, 2, MaxBatchedSize)
	for _, i := range shuffled(blocks / 2) {
		f.read(2 * i)
	}
	f.read(1)
	require.Len(t, f.unread, missCredit)
}

func TestAfterARefusalOnlyReadsMakeRoomForMore(t *testing.T) {
	const blocks = 5000
	f, order := newPlanFixture(t, blocks, 1, 6000), shuffled(blocks)
	for _, i := range order[:20] {
		f.read(i)
	}
	f.noteNoRoom(0)
	limit, fetched := len(f.unread), f.fetched
	for _, i := range order[20:2000] {
		f.read(i)
		require.LessOrEqual(t, len(f.unread), limit)
	}
	require.Greater(t, f.fetched, fetched)
}

func TestAFailedCallPausesFetching(t *testing.T) {
	const before = 10
	f := newPlanFixture(t, 1000, 1, 6000)
	for i := range before {
		f.read(i)
	}
	f.noteFailure()
	fetched, unread := f.fetched, len(f.unread)
	for i := range freeReadsAfterFailure {
		f.read(before + i)
	}
	require.Equal(t, fetched, f.fetched)
	require.Equal(t, freeReads+1+freeReadsAfterFailure-unread, f.misses, "what had come was still used")
	f.read(before + freeReadsAfterFailure)
	require.Greater(t, f.fetched, fetched)
}

func TestScansArePaidForByReads(t *testing.T) {
	const blocks, reads = 2000, 200
	f := newPlanFixture(t, blocks, 1, 6000)
	for _, view := range f.views {
		f.local[view.Version.ID] = true // so no scan finds a candidate
	}
	for i := range reads {
		f.read(i)
	}
	require.Greater(t, f.scanned, blocks)
	require.LessOrEqual(t, f.scanned, blocks+reads*scanPerRead)
}

package index

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

func (f *fixture) requireDue(c Copy, want CheckDue) {
	due, _ := f.CheckDue(c)
	require.Equal(f.t, want, due)
}

func TestWhenACheckIsDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, 0, 0)
		const size = 3 * recheckRate
		c := f.open(f.put(Spec{Level: diskOnly}, size), size)
		time.Sleep((recheckAge + 2) * time.Second)
		f.requireDue(c, NoCheck)
		time.Sleep(time.Second)
		f.requireDue(c, CheckIfUncached)
		c.Stamp.Modified++
		f.requireDue(c, CheckNow)
		f.Verified(c, size)
		f.requireDue(c, NoCheck)
	})
}

func (f *fixture) reject(id block.VersionID, damage Damage) {
	c := f.open(id, page)
	defer f.Release(c.File)
	wasListed, deletions := f.Reject(c, damage)
	require.True(f.t, wasListed)
	require.True(f.t, c.File.Corrupt())
	f.carryOut(deletions)
	require.Empty(f.t, f.tiers(id))
}

func TestUnreadableReplicaGetsAFewMoreChances(t *testing.T) {
	f := newFixture(t, 0, 0)
	id := f.put(Spec{Level: diskOnly}, page)
	for range maxReadFailures {
		f.reject(id, Unreadable)
		f.carryOut(f.RestoreQuarantined(id))
	}
	require.Empty(t, f.tiers(id))
	require.Equal(t, []block.VersionID{id}, f.Quarantined())
	require.Empty(t, f.deleted)
	require.EqualValues(t, page, f.Usage().Used.Disk)
	f.carryOut(f.DropQuarantined(id))
	require.Equal(t, []block.VersionID{id}, f.deleted)
	require.Zero(t, f.Usage().Used)
}

func TestOnlyAReplicaOnDiskThatHasAFileIsQuarantined(t *testing.T) {
	f := newFixture(t, page, 0)
	inMemory, cached := f.put(Spec{Level: memoryOnly}, page), f.put(Spec{Level: diskOnly, Role: block.Cached}, page)
	f.reject(inMemory, WrongBytes)
	f.reject(cached, WrongBytes)
	f.reject(f.put(Spec{Level: diskOnly}, page), Missing)
	require.Empty(t, f.Quarantined())
	require.Equal(t, []block.VersionID{inMemory, cached}, f.deleted)
}

func TestSecondReplicaTakesOverFromABadOne(t *testing.T) {
	f := newFixture(t, 0, 0, 0)
	for number := range f.volumes {
		f.DetachDisk(number, block.ErrIO, block.ErrIO)
	}
	f.attach(0, 7)
	second := f.attach(1, 7)
	f.reject(7, WrongBytes)
	f.carryOut(f.RestoreQuarantined(7))
	c := f.open(7, page)
	require.Same(t, second, c.File.Volume())
	f.requireDue(c, CheckNow)
}

func TestFileIsNotExtendedWhileTheKernelServesIt(t *testing.T) {
	f := newFixture(t, 0, 0)
	file := f.open(f.put(Spec{Level: diskOnly}, page), page).File
	require.True(t, f.BeginKernelRead(file))
	require.False(t, f.BeginExtension(file, diskOnly))
	f.EndKernelRead(file)
	require.False(t, f.BeginExtension(file, memoryOnly))
	require.True(t, f.BeginExtension(file, diskOnly))
	require.False(t, f.BeginExtension(file, diskOnly))
	require.False(t, f.BeginKernelRead(file))
}

func TestPrefixIsTrimmedOnceItHasItsFileToItself(t *testing.T) {
	f := newFixture(t, 0, 0)
	long, v := f.put(Spec{Level: diskOnly}, 3*page), f.volumes[0]
	base := f.open(long, 3*page)
	d := f.NewDraftIn(base.File, Spec{Version: 99, Level: diskOnly}, false)
	f.sealAndClose(d, Content{FileInfo: infoOf(3 * page), Share: Share{Prefix, page}})
	f.carryOut(f.Drop(long))
	require.Empty(t, f.BeginTrims(v))
	f.Release(base.File)

	for _, outcome := range []TrimOutcome{TrimPostponed, Trimmed} {
		require.EqualValues(t, 3*page, f.Usage().Used.Disk)
		trims := f.BeginTrims(v)
		require.Len(t, trims, 1)
		f.EndTrim(trims[0], TrimResult{outcome, base.Stamp, infoOf(page)})
	}
	require.False(t, f.HasUntrimmed(v))
	require.EqualValues(t, page, f.Usage().Used.Disk)
	f.requireDue(f.open(99, page), NoCheck)
}

package kcache

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/fs/inodes"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

func TestANameIsInvalidatedOnceAndOnlyWhileCached(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		f.lookup("f", leasedFile(7))
		f.lookup("g", leasedFile(8))
		f.ForgetName(inRoot("f").Key)
		f.ForgetName(inRoot("f").Key)
		f.ForgetName(inRoot("never seen").Key)
		require.Equal(t, []string{nameIn(inodes.RootID, "f")}, f.kernel.take())

		until := time.Now().Add(maxTimeout + replyDelay)
		require.Equal(t, until, f.NamesUntil(block.Root))
		require.Equal(t, until, f.NamesUntil(proto.AnyDir))
		require.Zero(t, f.NamesUntil(7))
		time.Sleep(time.Until(until))
		f.InvalidateName(inRoot("g"))
		require.Empty(t, f.kernel.take())
	})
}

func TestAnOpenFilesNameIsNotCachedAgain(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		f.open(f.lookup("f", leasedFile(7)).Inode)
		require.Zero(t, f.lookup("f", leasedFile(7)).NameTimeout)
		f.ForgetName(inRoot("f").Key)
		require.Len(t, f.kernel.take(), 1, "the first reply may have come last")
	})
}

func TestALockedDirectoryIsWaitedForOnlyUntilItsNameExpires(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		f.lookup("f", leasedFile(7))
		resume, began := f.kernel.stall(), time.Now()
		defer resume()
		f.ForgetName(inRoot("f").Key)
		require.Equal(t, maxTimeout+replyDelay, time.Since(began))

		entry := f.lookup("g", leasedFile(8))
		require.Equal(t, maxTimeout, entry.AttrTimeout)
		require.Zero(t, entry.NameTimeout)
		time.Sleep(contendedFor)
		require.Equal(t, maxTimeout, f.lookup("g", leasedFile(8)).NameTimeout)
	})
}

func TestANameGivenDuringANotificationStaysRecorded(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		f.lookup("f", leasedFile(7))
		resume := f.kernel.stall()
		go f.ForgetName(inRoot("f").Key)
		f.kernel.take()
		f.lookup("f", leasedFile(7))
		resume()
		f.kernel.take()
		f.ForgetName(inRoot("f").Key)
		require.Len(t, f.kernel.take(), 1)
	})
}

func TestEverythingIsEveryFile(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		const count = 2*scanBudget + 1
		for n := range block.Ino(count) {
			f.lookup(fmt.Sprint(n), leasedFile(100+n))
		}
		f.lookup("dir", leasedDir(7))
		_, ok := f.NamesIn(block.Root)
		require.False(t, ok, "there are too many")
		f.ForgetName(catalog.Everything(block.Root))
		sent := f.kernel.take()
		require.Len(t, sent, count)
		require.NotContains(t, sent, nameIn(inodes.RootID, "dir"))
	})
}

func TestReleaseSparesDirectoriesAndOpenFiles(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		f.lookup("dir", leasedDir(7))
		f.open(f.lookup("open", leasedFile(8)).Inode)
		spared := f.NamesUntil(block.Root)
		time.Sleep(time.Millisecond)
		f.lookup("closed", leasedFile(9))

		resume := f.kernel.stall()
		f.ReleaseDir(block.Root)
		f.ReleaseDir(block.Root)
		require.Equal(t, []string{nameIn(inodes.RootID, "closed")}, f.kernel.take())
		_, ok := f.NamesIn(block.Root)
		require.False(t, ok)
		require.True(t, f.NamesUntil(block.Root).After(spared))
		resume()
		f.kernel.take()
		require.Equal(t, spared, f.NamesUntil(block.Root))
		names, ok := f.NamesIn(block.Root)
		require.True(t, ok)
		require.ElementsMatch(t, []string{"dir", "open"}, names)
	})
}

func TestARenamedNameKeepsItsInodeAndTimeout(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		a, b := f.lookup("a", leasedFile(7)), f.lookup("b", leasedFile(8))
		until := f.NamesUntil(block.Root)
		require.Equal(t, [2]Moved{{inRoot("b"), 7, until}, {inRoot("a"), 8, until}}, f.Rename(inRoot("a"), inRoot("b"), true))
		require.Same(t, b.Inode, f.lookup("a", leasedFile(8)).Inode)

		require.Equal(t, [2]Moved{{inRoot("c"), 7, until}}, f.Rename(inRoot("b"), inRoot("c"), false))
		require.Equal(t, inRoot("c"), f.table.View(a.Inode).At)
		f.ForgetName(inRoot("b").Key)
		f.ForgetName(inRoot("c").Key)
		require.Equal(t, []string{nameIn(inodes.RootID, "c")}, f.kernel.take())
		require.Zero(t, f.Rename(inRoot("never seen"), inRoot("d"), false))
	})
}

func TestAChangeReachesTheDirectorysOtherInodes(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		before, after := f.lookup("before", leasedDir(7)), f.lookup("after another node's rename", leasedDir(7))
		f.Lookup(before.Child("f"), leasedFile(8), f.Generation())
		f.Lookup(after.Child("f"), leasedFile(8), f.Generation())
		f.NameChanged(after.Child("f"))
		require.Equal(t, []string{nameIn(before.Inode.ID, "f")}, f.kernel.take())
	})
}

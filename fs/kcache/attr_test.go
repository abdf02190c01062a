package kcache

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/fs/inodes"
	"github.com/blockfs/blockfs/internal/block"
)

func TestTheKernelCachesOnlyWithinTheLease(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		for lease, want := range map[time.Duration]time.Duration{
			time.Hour:                     maxTimeout,
			replyDelay + time.Millisecond: time.Millisecond,
			replyDelay:                    0,
			-time.Second:                  0,
		} {
			file := leasedFile(7)
			file.Until = time.Now().Add(lease)
			entry := f.lookup("f", file)
			require.Equal(t, want, entry.AttrTimeout, lease)
			require.Equal(t, want, entry.NameTimeout, lease)
		}
	})
}

func TestWhatMayAlreadyHaveChangedIsNotCached(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		draft := leasedFile(7)
		draft.Draft = true
		require.Zero(t, f.lookup("draft", draft).AttrTimeout)
		require.Zero(t, f.LookupPrivate(inRoot("private"), leasedFile(8)).AttrTimeout)

		since := f.Generation()
		f.ForgetAttributes(9)
		entry := f.Lookup(inRoot("revoked"), leasedFile(9), since)
		require.Zero(t, entry.AttrTimeout)
		require.Zero(t, entry.NameTimeout)
		require.Equal(t, maxTimeout, f.Lookup(inRoot("other"), leasedFile(10), since).AttrTimeout)
	})
}

func TestOnlyTheNameOfABusyDirectoryIsCached(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		dir := leasedDir(7)
		dir.Busy = true
		entry := f.lookup("d", dir)
		require.Zero(t, entry.AttrTimeout)
		require.Equal(t, maxTimeout, entry.NameTimeout)
		timeout, _ := f.GetAttr(entry.Inode, entry.Binding, dir, f.Generation(), 100)
		require.Zero(t, timeout)
	})
}

func TestANewDraftsAttributesAreCachedWhileItHasOneHandle(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		draft := leasedFile(7)
		draft.Draft = true
		in := f.table.Select(inRoot("f"), draft, 1)
		f.open(in)
		lease := Lease{Until: draft.Until, Since: f.Generation()}
		entry := f.LookupOpened(in, inRoot("f"), draft, lease.Since, lease)
		require.Equal(t, maxTimeout, entry.AttrTimeout)
		require.Zero(t, entry.NameTimeout)

		f.table.Bind(in, 1, inodes.Handle{ID: 99})
		require.Zero(t, f.LookupOpened(in, inRoot("f"), draft, lease.Since, lease).AttrTimeout)
	})
}

func TestAttributesAreInvalidatedOnceAndOnlyWhileCached(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		first, second := f.lookup("f", leasedFile(7)), f.lookup("renamed", leasedFile(7))
		f.lookup("other", leasedFile(8))
		f.ForgetAttributes(7)
		f.ForgetAttributes(7)
		require.Equal(t, []string{attrOf(first.Inode.ID), attrOf(second.Inode.ID)}, f.kernel.take())

		f.lookup("f", leasedFile(7))
		time.Sleep(maxTimeout + replyDelay - time.Nanosecond)
		f.InvalidateAttr(first.Inode)
		require.Len(t, f.kernel.take(), 1)
		time.Sleep(time.Nanosecond)
		f.ForgetAttributes(8)
		require.Empty(t, f.kernel.take())
	})
}

func TestAStalledNotificationHoldsUpOnlyThoseWhoDependOnIt(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		in := f.lookup("f", leasedFile(7)).Inode
		resume := f.kernel.stall()
		defer resume()
		go f.InvalidateAttr(in)
		require.Len(t, f.kernel.take(), 1)
		require.Equal(t, maxTimeout, f.lookup("other", leasedFile(8)).AttrTimeout)

		forgotten := make(chan struct{})
		go func() {
			defer close(forgotten)
			f.ForgetAttributes(7)
		}()
		require.Equal(t, []string{attrOf(in.ID)}, f.kernel.take())
		select {
		case <-forgotten:
			t.Fatal("a revocation could be acknowledged while the kernel still has the attributes")
		default:
		}
	})
}

func TestAttributesGivenDuringANotificationStayRecorded(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		in := f.lookup("f", leasedFile(7)).Inode
		resume := f.kernel.stall()
		go f.InvalidateAttr(in)
		f.kernel.take()
		f.lookup("f", leasedFile(7))
		resume()
		f.kernel.take()
		f.ForgetAttributes(7)
		require.Equal(t, []string{attrOf(in.ID)}, f.kernel.take())
	})
}

func TestTheKernelsOwnChangeIsNotifiedOnlyAtARevocation(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		file := f.lookup("f", leasedFile(7)).Inode
		change := f.BeginRemove(f.statRoot(100), "f", 100)
		f.ForgetAttributes(block.Root)
		f.ForgetAttributes(7)
		change.End(nil)
		require.Empty(t, f.kernel.take())
		f.Revoked()
		f.Revoked()
		require.ElementsMatch(t, []string{attrOf(inodes.RootID), attrOf(file.ID)}, f.kernel.take())

		change = f.BeginCreate(f.statRoot(100), 100)
		f.ForgetAttributes(block.Root)
		change.End(nil)
		f.statRoot(100)
		f.Revoked()
		require.Empty(t, f.kernel.take(), "the kernel has asked again")
		f.ForgetAttributes(block.Root)
		require.Len(t, f.kernel.take(), 1, "the change is over")
	})
}

func TestACloseIsNotifiedOnlyIfTheKernelHasAskedSinceTheCreate(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		during := func(change OwnChange) []string {
			f.ForgetAttributes(block.Root)
			change.End(nil)
			return f.kernel.take()
		}
		require.Empty(t, during(f.BeginCreate(f.statRoot(100), 100)))
		require.Empty(t, during(f.BeginClose(inodes.RootID)))
		f.statRoot(100)
		require.Equal(t, []string{attrOf(inodes.RootID)}, during(f.BeginClose(inodes.RootID)))
	})
}

func TestAFailedChangeIsNotified(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		change := f.BeginCreate(f.statRoot(100), 100)
		f.ForgetAttributes(block.Root)
		change.End(block.ErrExists)
		require.Equal(t, []string{attrOf(inodes.RootID)}, f.kernel.take())
	})
}

func TestNotificationsAreNotDeferredIfAnotherReplyCouldUndoTheChange(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		file := f.lookup("f", leasedFile(7)).Inode
		f.open(file)
		f.statRoot(101)
		change := f.BeginRemove(f.statRoot(100), "f", 100)
		f.ForgetAttributes(block.Root)
		f.ForgetAttributes(7)
		change.End(nil)
		require.Equal(t, []string{attrOf(inodes.RootID), attrOf(file.ID)}, f.kernel.take())
	})
}

func TestAForgottenInodeLeavesNoRecord(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		dir := f.lookup("dir", leasedDir(7))
		file := f.Lookup(dir.Child("f"), leasedFile(8), f.Generation())
		f.Forget(dir.Inode.ID, 1)
		f.Forget(file.Inode.ID, 1)
		require.Empty(t, f.attrs)
		require.Len(t, f.dirs, 1)
		require.Empty(t, f.dirs[block.Root][0].names)
	})
}

func TestAnInvalidationWaitsForTheKernelToTakeOrForgetANewInode(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		f.kernel.lacksInodes.Store(true)
		forget := func(file block.Ino) time.Duration {
			began := time.Now()
			f.ForgetAttributes(file)
			return time.Since(began)
		}
		f.lookup("lost", leasedFile(7))
		require.InDelta(t, maxTimeout+replyDelay, forget(7), float64(lastInodePoll))

		forgotten := f.lookup("forgotten", leasedFile(8)).Inode.ID
		time.AfterFunc(time.Millisecond, func() { f.Forget(forgotten, 1) })
		require.Less(t, forget(8), lastInodePoll)

		late := f.lookup("late", leasedFile(9)).Inode.ID
		time.AfterFunc(time.Millisecond, func() { f.kernel.lacksInodes.Store(false) })
		forget(9)
		require.Equal(t, []string{attrOf(late)}, f.kernel.take())
	})
}

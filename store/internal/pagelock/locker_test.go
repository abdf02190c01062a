package pagelock

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/store/internal/volume"
	"github.com/blockfs/blockfs/store/internal/volumetest"
)

// fakeSource has files whose keys are their names, and which say how they behave.
type fakeSource struct {
	volume *volume.Volume
	looks  chan string
}

func (s fakeSource) Resident(name string) (File, bool) {
	s.looks <- name
	return File{Path: s.volume.Path(name), OwnPages: name != "foreign", InUse: true}, true
}

func (s fakeSource) Confirm(name string, _ bool) bool { return name != "leaves meanwhile" }

// notified runs a test on a locker that has just dealt with one resident file.
func notified(t *testing.T, name string, size int64, test func(*testing.T, *Locker[string], fakeSource)) {
	if !mayLock(minLockedSize) {
		t.Skip("this user may not lock memory")
	}
	synctest.Test(t, func(t *testing.T) {
		l, source := New[string](), fakeSource{volumetest.Open(t), make(chan string, 10)}
		require.NoError(t, volumetest.Write(t, source.volume.Path(name), make([]byte, size)).Sync())
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go l.Run(ctx, source)
		l.Notify(name, true, size)
		time.Sleep(batchDelay)
		synctest.Wait()
		test(t, l, source)
		stop()
		synctest.Wait()
		require.Zero(t, l.mapped())
	})
}

func TestFileIsLockedUntilItIsDemoted(t *testing.T) {
	notified(t, "own", minLockedSize, func(t *testing.T, l *Locker[string], _ fakeSource) {
		require.Equal(t, 1, l.mapped())
		l.Notify("own", false, minLockedSize)
		l.UnlockDemoted()
		require.Zero(t, l.mapped())
	})
}

func TestFileThatLeavesMemoryWhileItIsBeingLockedIsUnlocked(t *testing.T) {
	notified(t, "leaves meanwhile", minLockedSize, func(t *testing.T, l *Locker[string], source fakeSource) {
		require.Len(t, source.looks, 1)
		require.Zero(t, l.mapped())
	})
}

func TestSmallFileIsLeftToThePageCache(t *testing.T) {
	notified(t, "own", minLockedSize-1, func(t *testing.T, _ *Locker[string], source fakeSource) {
		require.Empty(t, source.looks)
	})
}

func TestForeignPagesAreRevisitedAndNotLocked(t *testing.T) {
	notified(t, "foreign", minLockedSize, func(t *testing.T, l *Locker[string], source fakeSource) {
		time.Sleep(revisitInterval)
		synctest.Wait()
		require.Len(t, source.looks, 2)
		require.Zero(t, l.mapped())
	})
}

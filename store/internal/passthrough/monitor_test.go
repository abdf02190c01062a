package passthrough

import (
	"os"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/index"
	"github.com/blockfs/blockfs/store/internal/volumetest"
)

// fixture is a monitor on a real directory. It is the monitor's Meter, so a test says
// what the filesystem has left, and its Deleter, which has nothing to do.
type fixture struct {
	*Monitor
	t      *testing.T
	left   atomic.Int64
	lastID block.VersionID
}

func (f *fixture) Measure() int64 {
	f.cfg.Index.SetMeasured(f.cfg.Record, index.Space{Bytes: f.left.Load(), Inodes: index.Unlimited})
	return f.left.Load()
}

func (f *fixture) MeasureIfNearlyFull()  { f.Measure() }
func (f *fixture) AddPreallocated(int64) {}

type idleDeleter struct{}

func (idleDeleter) Start(index.Deletions) {}
func (idleDeleter) Run(index.Deletions)   {}

func withMonitor(t *testing.T, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		files, x, f := volumetest.Open(t), index.New(index.Config{Disks: []int64{0}}), &fixture{t: t}
		if files.TestLeases(); !files.HasExactLeases() {
			t.Skip("the temporary directory has no exact leases")
		}
		record := x.NewDiskVolume(0, files, index.Space{})
		x.AttachDisk(0, record, nil)
		f.Monitor = NewMonitor(Config{Files: files, Filesystem: Filesystem{reserveProtectsNode: true}, Index: x, Record: record, Meter: f, Deleter: idleDeleter{}})
		defer f.Close()
		f.left.Store(1 << 40)
		f.Measure()
		test(t, f)
	})
}

func (f *fixture) offer(accept bool) (*Watch, bool) {
	level, err := block.ParseLevel("DISK_ONLY")
	require.NoError(f.t, err)
	f.lastID++
	draft, _, err := f.cfg.Index.NewDraft(index.Spec{Version: f.lastID, Level: level}, index.Placement{})
	require.NoError(f.t, err)
	file := volumetest.Write(f.t, f.cfg.Files.Path(draft.Name().String()), nil)
	return f.Start(draft, file, func(*os.File) bool { return accept })
}

// write stands in for the kernel.
func (f *fixture) write(size int) *Watch {
	w, ok := f.offer(true)
	require.True(f.t, ok)
	require.NoError(f.t, os.WriteFile(w.file.Name(), make([]byte, size), 0o600))
	return w
}

func TestDraftIsChargedForWhatTheKernelWrites(t *testing.T) {
	withMonitor(t, func(t *testing.T, f *fixture) {
		w := f.write(1 << 20)
		require.Zero(t, f.cfg.Index.Usage().Used.Disk)
		time.Sleep(sampleInterval)
		synctest.Wait()
		require.EqualValues(t, 1<<20, f.cfg.Index.Usage().Used.Disk)
		require.NoError(t, f.CheckWrites(w))
	})
}

func TestDraftWrittenWhileTheDiskWasFullStaysFailed(t *testing.T) {
	withMonitor(t, func(t *testing.T, f *fixture) {
		w := f.write(1)
		f.left.Store(diskFullMargin - 1)
		f.Check()
		f.left.Store(1 << 40)
		require.ErrorIs(t, f.CheckWrites(w), block.ErrNoSpace)
	})
}

func TestReserveFileIsReleasedOnceNoDraftCanTakeItsSpace(t *testing.T) {
	withMonitor(t, func(t *testing.T, f *fixture) {
		w := f.write(1)
		f.left.Store(0)
		f.Sample()
		require.NotNil(t, f.reserve.file)
		f.Stop(w)
		require.Nil(t, f.reserve.file)
	})
}

func TestNoDraftIsWatchedWithoutHeadroomOrIfTheKernelDeclines(t *testing.T) {
	withMonitor(t, func(t *testing.T, f *fixture) {
		_, ok := f.offer(false)
		require.False(t, ok)
		f.left.Store(index.Headroom - 1)
		_, ok = f.offer(true)
		require.False(t, ok)
		require.Empty(t, f.byInode)
	})
}

func TestNeedForGate(t *testing.T) {
	for _, c := range []struct {
		room index.DiskRoom
		fs   Filesystem
		want gateNeed
	}{
		{index.DiskRoom{}, Filesystem{}, gatePreferred},
		{index.DiskRoom{}, Filesystem{holdsCatalog: true}, gateRequired},
		{index.DiskRoom{}, Filesystem{holdsCatalog: true, reserveProtectsNode: true}, gateUnneeded},
		{index.DiskRoom{BudgetIsLimit: true}, Filesystem{reserveProtectsNode: true}, gateRequired},
		{index.DiskRoom{BudgetIsLimit: true, Room: ampleRoom}, Filesystem{holdsCatalog: true}, gatePreferred},
	} {
		require.Equal(t, c.want, needForGate(c.room, c.fs), "%+v", c)
	}
}

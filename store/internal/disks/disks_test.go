package disks

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/index"
	"github.com/blockfs/blockfs/store/internal/layout"
	"github.com/blockfs/blockfs/store/internal/volume"
	"github.com/blockfs/blockfs/store/internal/volumetest"
)

var quiet = slog.New(slog.DiscardHandler)

func newOpener(t *testing.T, node block.NodeID) *Opener {
	o, err := NewOpener(Owner{"cluster", node}, t.TempDir(), quiet)
	require.NoError(t, err)
	return o
}

func TestOpenFindsReplicasAndKeptDraftsAndDeletesTemporaryFiles(t *testing.T) {
	o, dir := newOpener(t, "a"), t.TempDir()
	disk, err := o.Open(dir)
	require.NoError(t, err)
	replica, temp := layout.Name{Version: 1}, layout.Name{Version: 2, Variant: 5}
	for _, name := range []string{replica.String(), temp.String(), "kept/0000000000000011-0000000000000022", "00/stray"} {
		volumetest.Write(t, disk.Volume.Path(name), []byte("x"))
	}
	require.NoError(t, disk.Volume.Close())

	disk, err = o.Open(dir)
	require.NoError(t, err)
	defer func() { require.NoError(t, disk.Volume.Close()) }()
	require.Equal(t, []index.Replica{{Name: replica, Footprint: layout.PageSize}}, disk.Replicas)
	require.Len(t, disk.KeptDrafts, 1)
	require.NoFileExists(t, disk.Volume.Path(temp.String()).String())
	require.FileExists(t, disk.Volume.Path("00/stray").String())
}

func TestMissingDiskIsNoMistakeButAnotherNodesIs(t *testing.T) {
	ours, theirs, dir := newOpener(t, "a"), newOpener(t, "b"), t.TempDir()
	disk, err := ours.Open(dir)
	require.NoError(t, err)
	require.NoError(t, disk.Volume.Close())
	_, err = theirs.Open(dir)
	require.ErrorIs(t, err, block.ErrRefused)
	require.True(t, theirs.IsMistake(dir, err))

	require.NoError(t, os.RemoveAll(BlocksDir(dir).Path))
	_, err = ours.Open(dir)
	require.ErrorContains(t, err, "is missing")
	require.False(t, ours.IsMistake(dir, err))
	require.NoDirExists(t, BlocksDir(dir).Path)
}

func TestSmallFilesystemKeepsRoomForTheCatalog(t *testing.T) {
	disk := Disk{Filesystem: unix.Statfs_t{Blocks: 100 << 10, Bsize: 1 << 10, Files: 200}}
	require.Equal(t, index.Space{Bytes: 5 << 20, Inodes: 10}, disk.KeepFree())
	disk.HoldsCatalog = true
	require.EqualValues(t, layout.CatalogRoom, disk.KeepFree().Bytes)
}

// fakeService has one volume for ever, and reports each call.
type fakeService struct {
	volume *volume.Volume
	calls  chan string
}

func (s fakeService) Attach() (*volume.Volume, error) { s.calls <- "attach"; return s.volume, nil }
func (s fakeService) Detach(error)                    { s.calls <- "detach" }
func (s fakeService) Maintain()                       { s.calls <- "maintain" }

func TestWatcherDetachesADiskOnlyForAFailedCheck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := volumetest.Open(t)
		volumetest.Write(t, v.Path(ownerMarker.Name), nil)
		service, began := fakeService{v, make(chan string, 1)}, time.Now()
		expect := func(call string, at time.Duration) {
			require.Equal(t, call, <-service.calls)
			require.Equal(t, at, time.Since(began))
		}
		w := NewWatcher(v.String(), service, quiet)
		require.NoError(t, w.Attach())
		expect("attach", 0)
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go w.Run(ctx)

		_ = v.NoteFailure(unix.EIO)
		expect("maintain", 0)
		expect("maintain", CheckInterval)
		require.NoError(t, os.Remove(filepath.Join(v.String(), ownerMarker.Name)))
		expect("detach", 2*CheckInterval)
		expect("attach", 3*CheckInterval)
	})
}

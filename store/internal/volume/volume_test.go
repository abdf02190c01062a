package volume_test

import (
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/store/internal/volume"
	"github.com/blockfs/blockfs/store/internal/volumetest"
)

func TestNamesMakeTheirDirectories(t *testing.T) {
	v := volumetest.Open(t)
	volumetest.Write(t, v.Path("a/1"), []byte("data"))
	require.NoError(t, v.Path("a/1").LinkTo(v.Path("b/2")))
	require.NoError(t, v.Path("a/1").RenameTo(v.Path("c/3")))
	require.NoError(t, v.Path("a/1").Remove())
	st, err := v.Path("c/3").Stat()
	require.NoError(t, err)
	require.EqualValues(t, 2, st.Nlink)
	require.Empty(t, v.Failures())

	_, err = v.Path("b/2").Create(os.O_WRONLY)
	require.ErrorIs(t, err, unix.EEXIST)
	require.Len(t, v.Failures(), 1)
}

func TestVolumeStaysOnItsDirectoryWhenThatIsReplaced(t *testing.T) {
	v := volumetest.Open(t)
	volumetest.Write(t, v.Path("marker"), nil)
	require.NoError(t, v.CheckMounted("marker"))
	require.NoError(t, os.Rename(v.String(), v.String()+".away"))
	require.NoError(t, os.Mkdir(v.String(), 0o700))
	require.NoError(t, os.WriteFile(v.Path("marker").String(), nil, 0o600))

	require.ErrorContains(t, v.CheckMounted("marker"), "is missing")
	volumetest.Write(t, v.Path("a/1"), nil)
	require.FileExists(t, v.String()+".away/a/1")
	require.NoError(t, v.Close())
	require.ErrorIs(t, v.Path("a/1").Remove(), volume.ErrClosed)
}

func TestWatchdogGivesUpOnACallThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w volume.Watchdog
		answer, began := make(chan error), time.Now()
		w.UnlessHung(func() { _ = w.Time(func() error { return <-answer }) })
		require.Equal(t, volume.HangTimeout, time.Since(began))
		w.UnlessHung(func() { t.Error("work was begun on a hung disk") })
		close(answer)
		synctest.Wait()
		require.False(t, w.Hung())
	})
}

func TestCopyKeepsHoles(t *testing.T) {
	v := volumetest.Open(t)
	from, err := v.Path("from").Create(os.O_RDWR)
	require.NoError(t, err)
	defer from.Close()
	to, err := v.Path("to").Create(os.O_RDWR)
	require.NoError(t, err)
	defer to.Close()
	const hole = 64 << 20
	_, err = from.WriteAt([]byte("datarest"), hole)
	require.NoError(t, err)

	require.NoError(t, volume.CopyData(to, from, hole+4))
	st, err := volume.Fstat(to)
	require.NoError(t, err)
	require.EqualValues(t, hole+4, st.Size)
	require.Less(t, volume.Footprint(&st), int64(hole/2))
	end := make([]byte, 4)
	_, err = to.ReadAt(end, hole)
	require.NoError(t, err)
	require.Equal(t, "data", string(end))
}

func TestStoppedTmpfsRefusesToGrow(t *testing.T) {
	v, _, err := volume.MountTmpfs(32 << 20)
	if err != nil {
		t.Skip("cannot mount a tmpfs:", err)
	}
	defer func() { require.NoError(t, v.Close()) }()
	file, err := v.Path("draft").Create(os.O_WRONLY)
	require.NoError(t, err)
	defer file.Close()
	grow := func() error { return unix.Fallocate(int(file.Fd()), 0, 0, 16<<20) }
	v.StopGrowth()
	require.ErrorIs(t, grow(), unix.ENOSPC)
	require.NoError(t, v.AllowGrowth())
	require.NoError(t, grow())
}

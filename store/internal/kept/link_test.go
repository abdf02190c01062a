package kept

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/store/internal/volume"
	"github.com/blockfs/blockfs/store/internal/volumetest"
)

type fakeTarget struct {
	path    volume.Path
	extent  Extent
	syncErr error
	syncs   int
}

// newTarget makes a file that holds its own name.
func newTarget(t *testing.T, v *volume.Volume, name string) *fakeTarget {
	volumetest.Write(t, v.Path(name), []byte(name))
	return &fakeTarget{path: v.Path(name)}
}

func (f *fakeTarget) Path() volume.Path     { return f.path }
func (f *fakeTarget) Extent() Extent        { return f.extent }
func (f *fakeTarget) TempPath() volume.Path { return f.path.Volume.Path("temp") }
func (f *fakeTarget) SyncFailed(err error)  { f.syncErr = err }

func (f *fakeTarget) Sync() error {
	f.syncs++
	return f.syncErr
}

// linksOn returns the bytes behind each recovery link of a volume.
func linksOn(t *testing.T, v *volume.Volume) map[Draft]string {
	links := map[Draft]string{}
	paths, _ := v.Path(Dir).List() // the directory comes with the first link
	for _, path := range paths {
		draft, ok := Parse(path)
		require.True(t, ok)
		data, err := os.ReadFile(path.String())
		require.NoError(t, err)
		links[draft] = string(data)
	}
	return links
}

func TestLinkIsRenamedAsItsDraftChanges(t *testing.T) {
	v, p := volumetest.Open(t), Provenance{File: 7, Base: 1}
	file := newTarget(t, v, "draft")
	var link Link
	require.NoError(t, link.Resize(file))
	require.Empty(t, linksOn(t, v))

	require.NoError(t, link.Set(file, p, false))
	require.False(t, link.Matches(file, p, true))
	require.NoError(t, link.Set(file, p, true))
	require.True(t, link.Matches(file, p, true))

	file.extent = Extent{IsPrefix: true, Size: 2}
	require.NoError(t, link.Resize(file))
	require.Equal(t, map[Draft]string{New(v, p, true, file.extent): "draft"}, linksOn(t, v))

	require.NoError(t, link.Remove())
	require.False(t, link.Exists())
	require.Empty(t, linksOn(t, v))
}

func TestSyncedLinkMovesOnlyToSyncedBytes(t *testing.T) {
	v, p := volumetest.Open(t), Provenance{File: 7, Base: 1}
	first, second, name := newTarget(t, v, "first"), newTarget(t, v, "second"), New(v, p, true, Extent{})
	var link Link
	require.NoError(t, link.Set(first, p, true))
	require.Equal(t, 1, first.syncs)

	second.syncErr = syscall.EIO
	_, err := link.MoveTo(second)
	require.ErrorIs(t, err, syscall.EIO)
	require.True(t, link.Synced())
	require.Equal(t, map[Draft]string{name: "first"}, linksOn(t, v))

	second.syncErr = nil
	old, err := link.MoveTo(second)
	require.NoError(t, err)
	require.NoError(t, old.Remove())
	require.Equal(t, map[Draft]string{name: "second"}, linksOn(t, v))
}

func TestLinkThatMovesToAnotherDiskHasBothNamesForAWhile(t *testing.T) {
	from, to, p := volumetest.Open(t), volumetest.Open(t), Provenance{File: 7, Base: 1}
	var link Link
	require.NoError(t, link.Set(newTarget(t, from, "first"), p, true))
	old, err := link.MoveTo(newTarget(t, to, "second"))
	require.NoError(t, err)
	require.Len(t, linksOn(t, from), 1)
	require.NoError(t, old.Remove())
	require.Empty(t, linksOn(t, from))

	left, ok := link.Leave()
	require.True(t, ok)
	require.NoError(t, link.Remove())
	require.Equal(t, map[Draft]string{left: "second"}, linksOn(t, to))
}

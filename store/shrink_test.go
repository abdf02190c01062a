package store

import (
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
)

// shrunkOnAFullDisk returns a version, and a shorter one that has replaced it.
func shrunkOnAFullDisk(t *testing.T) (f *fixture, data []byte, old, shrunk block.Version) {
	f, data = newFixture(t, block.Space{Disk: 8 * page, Memory: 8 * page}), random(8*page)
	old = f.put(Spec{Level: diskOnly}, data)
	d, id := f.extend(old)
	defer d.Close()
	require.NoError(t, d.Truncate(6*page))
	require.NoError(t, d.Truncate(5*page))
	require.ErrorIs(t, d.WriteAt([]byte("x"), AtEnd), block.ErrNoSpace)
	read, err := io.ReadAll(io.NewSectionReader(d, 0, 8*page))
	require.NoError(t, err)
	require.Equal(t, data[:5*page], read)

	copied, err := f.Copy(d.File(), Spec{Version: f.newID(), Level: memoryOnly})
	require.NoError(t, err)
	defer copied.Close()
	size, _, err := copied.Stat()
	require.NoError(t, err)
	require.EqualValues(t, 5*page, size)

	require.NoError(t, d.Seal(id))
	return f, data, old, versionOf(id, diskOnly, data[:5*page])
}

func (f *fixture) requireUsed(disk int64) {
	f.AwaitDeletions()
	require.Equal(f.t, disk, f.Usage().Used.Disk)
}

func TestShrunkFileIsTrimmedOnceNobodyReadsTheOldVersion(t *testing.T) {
	f, data, old, shrunk := shrunkOnAFullDisk(t)
	f.requireUsed(8 * page)
	r := f.reader(old)
	mapping, err := unix.Mmap(int(r.File.Fd()), 0, len(data), unix.PROT_READ, unix.MAP_SHARED)
	require.NoError(t, err)
	f.Drop(old.ID)
	f.requireUsed(8 * page)
	r.Close()
	if f.disksInService()[0].HasExactLeases() {
		f.requireUsed(8 * page)
		require.Equal(t, data, mapping)
	}
	require.NoError(t, unix.Munmap(mapping))
	f.requireUsed(5 * page)
	stored, err := os.ReadFile(f.pathOf(shrunk))
	require.NoError(t, err)
	require.Equal(t, data[:5*page], stored)
}

func TestShrunkFileIsTrimmedAfterARestart(t *testing.T) {
	f, data, old, shrunk := shrunkOnAFullDisk(t)
	f.restart()
	f.reader(shrunk).Close()
	f.AwaitDeletions()
	f.requireCopy(old.ID, data)
	f.Drop(old.ID)
	f.requireUsed(5 * page)
}

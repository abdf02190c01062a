package mount

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestOnlyAnEmptyDirectoryCanBeMountedOn(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, CheckEmpty(dir))
	state, err := StateOf(dir)
	require.NoError(t, err)
	require.Equal(t, Absent, state)

	file := filepath.Join(dir, "f")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	require.ErrorContains(t, CheckEmpty(dir), "is not empty")
	require.ErrorIs(t, CheckEmpty(file), unix.ENOTDIR)
}

func TestARecordCountsOnlyWhileItIsLocked(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, recordName), []byte("42\n"), 0o600))
	_, found := FindRunningNode(dir)
	require.False(t, found)

	// This kind of lock is seen even by its own process.
	record, err := os.OpenFile(filepath.Join(dir, recordName), os.O_WRONLY, 0)
	require.NoError(t, err)
	defer record.Close()
	require.NoError(t, unix.FcntlFlock(record.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}))
	node, found := FindRunningNode(dir)
	require.True(t, found)
	require.Equal(t, uint64(42), node.device)
}

func TestANodesMountsAreThoseOfItsDevice(t *testing.T) {
	table := filepath.Join(t.TempDir(), "mountinfo")
	require.NoError(t, os.WriteFile(table, []byte(`30 1 0:50 / /mnt/a rw - fuse.blockfs a rw
31 1 0:51 / /mnt/b rw - fuse.blockfs b rw
32 1 0:50 / /mnt/reused rw - tmpfs tmpfs rw
33 1 0:50 /sub /srv/bound\040here rw - fuse.blockfs a rw
`), 0o600))
	var paths []string
	for _, entry := range (RunningNode{device: unix.Mkdev(0, 50)}).mountsIn(table) {
		paths = append(paths, entry.Mountpoint)
	}
	require.Equal(t, []string{"/mnt/a", "/srv/bound here"}, paths)
}

func TestANodeWithNoMountIsExplained(t *testing.T) {
	cause, remedy := RunningNode{PID: 123}.Explain()
	require.Contains(t, cause, "the node (process 123) has been unmounted")
	require.Contains(t, remedy, "`kill 123`")
}

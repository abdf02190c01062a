package statedir_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/statedir"
)

func requireMode(t *testing.T, want os.FileMode, path string) {
	t.Helper()
	info, err := os.Stat(path)
	require.NoError(t, err)
	require.Equal(t, want, info.Mode().Perm())
}

func open(t testing.TB, path string) *statedir.Dir {
	t.Helper()
	dir, err := statedir.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, dir.Close()) })
	return dir
}

func TestNewDirectoryIsClosedToOthers(t *testing.T) {
	requireMode(t, 0o700, open(t, filepath.Join(t.TempDir(), "a", "b")).Path)
}

func TestOpenDirectoryIsClosedOnlyIfEmptyOrANodes(t *testing.T) {
	for holds, want := range map[string]os.FileMode{"": 0o700, "blockfs.lock": 0o700, "lock": 0o755, "thesis.tex": 0o755} {
		path := t.TempDir()
		require.NoError(t, os.Chmod(path, 0o755))
		if holds != "" {
			require.NoError(t, os.WriteFile(filepath.Join(path, holds), nil, 0o600))
		}
		err := statedir.Make(path)
		require.Equal(t, want == 0o700, err == nil, "with %q: %v", holds, err)
		requireMode(t, want, path)
	}
}

func TestDirectoryThatOthersCouldHaveFilledIsRefused(t *testing.T) {
	path := open(t, t.TempDir()).Path
	require.NoError(t, os.Chmod(path, 0o777))
	require.ErrorContains(t, statedir.Make(path), "open to other users")
	requireMode(t, 0o777, path)
}

func TestAnotherUsersDirectoryIsRefused(t *testing.T) {
	path := t.TempDir()
	if os.Chown(path, os.Geteuid()+1, -1) != nil {
		t.Skip("needs the right to give a directory away")
	}
	require.ErrorContains(t, statedir.Make(path), "belongs to user")
}

func TestFileIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	require.Error(t, statedir.Make(path))
	requireMode(t, 0o600, path)
}

func TestDirectoryHasOneUserAtATime(t *testing.T) {
	first := open(t, t.TempDir())
	_, err := statedir.Open(first.Path)
	require.ErrorIs(t, err, block.ErrBusy)
	require.NoError(t, first.Close())
	open(t, first.Path)
}

func TestMarker(t *testing.T) {
	dir, marker := open(t, t.TempDir()), statedir.Marker[string]{Name: "marker.json", Format: 1}
	path := filepath.Join(dir.Path, marker.Name)
	_, found, err := marker.Read(dir)
	require.NoError(t, err)
	require.False(t, found)

	for _, want := range []string{"the first value", "another"} {
		require.NoError(t, marker.Write(dir, want))
		got, found, err := marker.Read(dir)
		require.NoError(t, err)
		require.True(t, found)
		require.Equal(t, want, got)
		requireMode(t, 0o600, path)
	}

	require.NoError(t, statedir.Marker[int]{Name: marker.Name, Format: 2}.Write(dir, 7))
	_, _, err = marker.Read(dir)
	require.ErrorIs(t, err, block.ErrRefused)

	for _, damaged := range []string{"", `{"format": 1`, `{}`, `{"format": 1}`, `{"format": 1, "value": 7}`} {
		require.NoError(t, os.WriteFile(path, []byte(damaged), 0o600))
		_, _, err = marker.Read(dir)
		require.ErrorContains(t, err, path, "%q must not pass for no marker", damaged)
	}
}

package store

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

// If this fails, disks written by earlier releases can no longer be read.
func TestDiskOfFormat1OpensWhole(t *testing.T) {
	f := newFixture(t, block.Space{})
	f.close()
	marker := func(format int) string {
		return fmt.Sprintf(`{"format": %d, "value": {"cluster": "cluster", "node": %q}}`, format, f.cfg.Node)
	}
	data := []byte("head")
	old := versionOf(0x0000_0300_0000_002a, diskOnly, data)
	markerPath, oldPath := filepath.Join(f.diskDir(), "disk.json"), filepath.Join(f.diskDir(), "6e/000003000000002a")
	require.NoError(t, os.WriteFile(markerPath, []byte(marker(1)), 0o600))
	require.NoError(t, os.Mkdir(filepath.Dir(oldPath), 0o700))
	require.NoError(t, os.WriteFile(oldPath, data, 0o600))

	f.open()
	stored, err := os.ReadFile(markerPath)
	require.NoError(t, err)
	require.JSONEq(t, marker(3), string(stored))
	f.requireCopy(old.ID, data)

	d, extended := f.extend(old)
	require.NoError(t, d.WriteAt([]byte("tail"), AtEnd))
	require.NoError(t, d.Seal(extended))
	d.Close()
	f.restart()
	f.reader(old).Close() // checks its bytes
	f.requireCopy(extended, []byte("headtail"))

	f.put(Spec{Version: old.ID, Level: diskOnly, Incoming: true}, data)
	require.NoFileExists(t, oldPath)
	f.requireCopy(old.ID, data)
	f.Drop(old.ID, extended)
	f.requireEmpty()
}

// Package volumetest makes volumes and files for the tests of the store's packages.
package volumetest

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/store/internal/volume"
)

// Open returns a volume of the disk tier, in a directory that lasts as long as the test.
func Open(t *testing.T) *volume.Volume {
	t.Helper()
	v, err := volume.OpenDisk(t.TempDir(), func() error { return nil })
	require.NoError(t, err)
	t.Cleanup(func() { _ = v.Close() }) // the test may have closed it
	return v
}

// Write creates a file, and returns it open for reading until the test ends.
func Write(t *testing.T, path volume.Path, data []byte) *os.File {
	t.Helper()
	out, err := path.Create(os.O_WRONLY)
	require.NoError(t, err)
	defer out.Close()
	_, err = out.Write(data)
	require.NoError(t, err)
	file, err := path.Open(os.O_RDONLY)
	require.NoError(t, err)
	t.Cleanup(func() { file.Close() })
	return file
}

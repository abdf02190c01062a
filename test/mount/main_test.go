//go:build mount

package mount

import (
	"flag"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/test/internal/harness"
)

// patience bounds every wait for a condition. It is no measure of speed.
const patience = 30 * time.Second

var (
	daemonPath = flag.String("blockfs", "", "absolute path of the binary to test (default: build one with -race)")
	seed       = flag.Uint64("seed", 1, "seed of the random operations")
)

func TestMain(m *testing.M) { harness.Main(m.Run, daemonPath, "-race") }

func eventually(check func() error) error { return harness.Poll(patience, 10*time.Millisecond, check) }

func put(t *testing.T, path, text string) {
	t.Helper()
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
}

func get(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// open returns a file that is closed, at the latest, before the cluster is checked.
func open(t *testing.T, path string, flags int) *os.File {
	t.Helper()
	file, err := os.OpenFile(path, flags, 0o644)
	require.NoError(t, err)
	t.Cleanup(func() { file.Close() })
	return file
}

//go:build mount

package mount

import (
	"flag"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/test/harness"
)

const levelAttr = "user.blockfs.level"

var poller = harness.Poller{Timeout: 30 * time.Second, Interval: 10 * time.Millisecond}

var (
	program = flag.String("blockfs", "", "absolute path of the binary to test (default: build one with -race)")
	seed    = flag.Uint64("seed", 1, "seed of the random operations")
)

func TestMain(m *testing.M) { harness.Main(m.Run, program, "-race") }

func eventually(check func() error) error { return poller.Until(check) }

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

// open opens a file. If the test does not close it, it is closed before the cluster is checked.
func open(t *testing.T, path string, flags int) *os.File {
	t.Helper()
	file, err := os.OpenFile(path, flags, 0o644)
	require.NoError(t, err)
	t.Cleanup(func() { file.Close() })
	return file
}

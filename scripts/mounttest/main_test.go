//go:build mount

package mounttest

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// patience bounds every wait for a condition. It is no measure of speed.
const patience = 30 * time.Second

var (
	daemonPath = flag.String("blockfs", "", "absolute path of the binary to test (default: build one with -race)")
	seed       = flag.Uint64("seed", 1, "seed of the random operations")
)

func TestMain(m *testing.M) {
	flag.Parse()
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	if _, isolated := os.LookupEnv("BLOCKFS_TEST_PASSTHROUGH"); !isolated {
		return errors.New("run this under scripts/isolate")
	}
	if *daemonPath == "" {
		dir, err := os.MkdirTemp("", "mounttest")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		*daemonPath = filepath.Join(dir, "blockfs")
		build := exec.Command("go", "build", "-race", "-buildvcs=false", "-o", *daemonPath, "../../cmd/blockfs")
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("go build: %w\n%s", err, output)
		}
	}
	m.Run() // its result becomes the exit status
	return nil
}

// eventually polls a check until it passes, and returns its last error.
func eventually(check func() error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// restarting repeats a system call that a signal interrupts, as package os
// does: the Go runtime signals its own threads.
func restarting(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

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

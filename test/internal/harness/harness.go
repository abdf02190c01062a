// Package harness is what the programs that test real nodes share: checking for
// isolation, building the binary, and waiting.
package harness

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// modeVariable is set by scripts/isolate: to 1 if FUSE passthrough works there.
const modeVariable = "BLOCKFS_TEST_PASSTHROUGH"

// Isolated reports whether the process runs under scripts/isolate.
func Isolated() bool {
	_, isolated := os.LookupEnv(modeVariable)
	return isolated
}

// Passthrough reports whether the kernel will let nodes use FUSE passthrough.
func Passthrough() bool { return os.Getenv(modeVariable) == "1" }

// Main is the body of a TestMain. Unless a flag has named a binary, it builds one
// with these flags, for as long as the tests run.
func Main(runTests func() int, binary *string, buildFlags ...string) {
	flag.Parse()
	if err := withBinary(runTests, binary, buildFlags); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withBinary(runTests func() int, binary *string, buildFlags []string) error {
	if !Isolated() {
		return errors.New("run this under scripts/isolate")
	}
	if *binary == "" {
		dir, err := os.MkdirTemp("", "blockfs-build-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		*binary = filepath.Join(dir, "blockfs")
		args := slices.Concat([]string{"build", "-buildvcs=false", "-o", *binary}, buildFlags, []string{"../../cmd/blockfs"})
		if output, err := exec.Command("go", args...).CombinedOutput(); err != nil {
			return fmt.Errorf("go build: %w\n%s", err, output)
		}
	}
	runTests() // package testing makes its result the exit status
	return nil
}

// Poll repeats a check until it passes, and returns its last error if it never does.
func Poll(patience, interval time.Duration, check func() error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(interval) {
		if err := check(); err == nil {
			return nil
		} else if time.Now().After(deadline) {
			return fmt.Errorf("after %v: %w", patience, err)
		}
	}
}

// Restarting repeats a system call that a signal interrupts, as package os does:
// the Go runtime signals its own threads.
func Restarting(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

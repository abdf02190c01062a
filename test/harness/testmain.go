package harness

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

const mainPackage = "github.com/blockfs/blockfs/cmd/blockfs"

// Main is the body of a TestMain. If *program is empty once the flags are parsed,
// Main builds blockfs with buildFlags, stores its path there, and deletes it
// after the tests.
func Main(runTests func() int, program *string, buildFlags ...string) {
	flag.Parse()
	if err := withProgram(runTests, program, buildFlags); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withProgram(runTests func() int, program *string, buildFlags []string) error {
	if !Isolated() {
		return errors.New("run this under scripts/isolate")
	}
	if *program == "" {
		dir, err := os.MkdirTemp("", "blockfs-build-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		*program = filepath.Join(dir, "blockfs")
		build := slices.Concat([]string{"go", "build", "-buildvcs=false", "-o", *program}, buildFlags, []string{mainPackage})
		if slices.Contains(buildFlags, "-race") {
			build = append([]string{"env", "CGO_ENABLED=1"}, build...) // which the race detector needs
		}
		if _, err := Output(build...); err != nil {
			return err
		}
	}
	runTests() // package testing makes its result the exit status
	return nil
}

// Package harness has the basics of the programs that test real mounts: checking that they are
// isolated, building blockfs, running commands and waiting. It knows nothing of nodes, which package
// cluster runs.
package harness

import "os"

// modeVariable is set by scripts/isolate, to 1 if FUSE passthrough works there and otherwise to 0.
const modeVariable = "BLOCKFS_TEST_PASSTHROUGH"

// Isolated reports whether the process runs under scripts/isolate.
func Isolated() bool {
	_, isolated := os.LookupEnv(modeVariable)
	return isolated
}

// Passthrough reports whether the kernel will let nodes use FUSE passthrough.
func Passthrough() bool { return os.Getenv(modeVariable) == "1" }

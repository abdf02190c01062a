//go:build mount

package disk

import (
	"flag"
	"testing"
	"time"

	"github.com/blockfs/blockfs/test/internal/harness"
)

// patience bounds every wait for a condition. It is no measure of speed.
const patience = 30 * time.Second

var (
	daemonPath = flag.String("blockfs", "", "absolute path of the binary to test (default: build one)")
	parts      = flag.Uint64("parts", 150, "parts to divide the faults into; 1 for the whole sweep")
	part       = flag.Uint64("part", 0, "the part to try, from 0")
	seed       = flag.Uint64("seed", 1, "seed of what the power cuts keep")
)

func TestMain(m *testing.M) { harness.Main(m.Run, daemonPath) }

func eventually(check func() error) error { return harness.Poll(patience, 5*time.Millisecond, check) }

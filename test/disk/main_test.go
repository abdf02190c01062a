//go:build mount

package disk

import (
	"flag"
	"testing"
	"time"

	"github.com/blockfs/blockfs/test/harness"
)

var poller = harness.Poller{Timeout: 30 * time.Second, Interval: 5 * time.Millisecond}

var (
	program = flag.String("blockfs", "", "absolute path of the binary to test (default: build one)")
	parts   = flag.Uint64("parts", 150, "parts to divide the faults into; 1 for the whole sweep")
	part    = flag.Uint64("part", 0, "the part to try, from 0")
	seed    = flag.Uint64("seed", 1, "seed of what the power cuts keep")
)

func TestMain(m *testing.M) { harness.Main(m.Run, program) }

func eventually(check func() error) error { return poller.Until(check) }

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/blockfs/blockfs/internal/bench"
)

const (
	visibleTimeout = 30 * time.Second
	visiblePoll    = 10 * time.Millisecond
)

// A turn is one contestant's pass through a suite.
type turn struct {
	who     contestant
	a, b    string // a fresh directory, on each mount
	blocks  *bench.Blocks
	scratch string
	quiesce func(bytes int) error

	dir   string        // a or b: where the current workload runs
	timed bool          // the current workload has a figure
	spent time.Duration // the sum of the times measured
}

func (t *turn) run(w workload) (float64, error) {
	t.dir = t.a
	if w.place == onB {
		t.dir = t.b
		if err := t.awaitWrites(t.a, t.b); err != nil {
			return 0, err
		}
	}
	return w.run(t)
}

// seconds times some work. If the workload has a figure, it first quiesces the machine.
func (t *turn) seconds(work func() error) (float64, error) {
	if t.timed {
		if err := t.quiesce(len(t.blocks.All)); err != nil {
			return 0, err
		}
	}
	start := time.Now()
	err := work()
	elapsed := time.Since(start)
	t.spent += elapsed
	return elapsed.Seconds(), err
}

func (t *turn) pass() bench.Pass { return bench.Pass{Blocks: t.blocks, Dir: t.dir, Clock: t.seconds} }

// awaitWrites returns once one mount shows all that was done on the other. It makes a new name and
// waits for that one, since looking at the others would warm the mount's cache.
func (t *turn) awaitWrites(from, to string) error {
	if t.who.sharing != eventual {
		return nil
	}
	marker, err := os.MkdirTemp(from, "marker")
	if err != nil {
		return err
	}
	return awaitVisible(filepath.Join(to, filepath.Base(marker)))
}

func awaitVisible(path string) error {
	for deadline := time.Now().Add(visibleTimeout); time.Now().Before(deadline); time.Sleep(visiblePoll) {
		if _, err := os.Stat(path); err == nil {
			return nil
		}
	}
	return fmt.Errorf("%s is not visible after %v", path, visibleTimeout)
}

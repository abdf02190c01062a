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

	dir   string // a or b: where the current workload runs
	timed bool   // the current workload has a figure
}

func (t *turn) run(w workload) (float64, error) {
	t.dir = t.a
	if w.place == onB {
		t.dir = t.b
		if err := t.awaitWrites(t.a, t.b); err != nil {
			return 0, err
		}
	}
	if t.who.name == floor && w.runFloor != nil {
		return w.runFloor(t)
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
	return bench.Time(work)
}

// timeTool returns a program's time, and what it printed.
func (t *turn) timeTool(dir string, command ...string) (seconds float64, printed []byte, err error) {
	seconds, err = t.seconds(func() error {
		printed, err = outputIn(dir, command...)
		return err
	})
	return seconds, printed, err
}

// input returns the path of something on the backing filesystem that all turns share. The first
// turn to need it creates it.
func (t *turn) input(name string, create func(path string) error) (string, error) {
	path := filepath.Join(t.scratch, name)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	return path, create(path)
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

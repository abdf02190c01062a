package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	visibleTimeout = 30 * time.Second
	visiblePoll    = 10 * time.Millisecond
)

// A contest is a whole run.
type contest struct {
	contestants []contestant
	suites      []suite
	rounds      int
	settle      func(bytes int) error // called before every timed workload
	progress    io.Writer
}

// A column is a workload of a suite.
type column struct{ suite, workload string }

// A cell names one figure of the results.
type cell struct {
	contestant string
	column     column
}

// rates holds each cell's rate in every round.
type rates map[cell][]float64

func (c contest) run() (rates, error) {
	measured := rates{}
	for round := range c.rounds {
		fmt.Fprintf(c.progress, "round %d of %d\n", round+1, c.rounds)
		for _, s := range c.suites {
			s.blocks.generate(round)
			// Rotating the order spreads any drift of the machine over everybody.
			for _, who := range rotated(c.contestants, round) {
				if err := c.takeTurn(who, s, measured); err != nil {
					return nil, fmt.Errorf("%s, %s blocks: %w", who.name, s.name, err)
				}
			}
		}
	}
	return measured, nil
}

func rotated(contestants []contestant, by int) []contestant {
	by %= len(contestants)
	return slices.Concat(contestants[by:], contestants[:by])
}

// takeTurn runs a suite's workloads in a fresh directory, and then removes it.
func (c contest) takeTurn(who contestant, s suite, measured rates) error {
	dir, err := os.MkdirTemp(who.a, s.name)
	if err != nil {
		return err
	}
	for _, w := range s.workloads {
		if w.remote && !who.distributed() {
			continue
		}
		elapsed, err := c.measure(who, w, s.blocks, filepath.Base(dir))
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		at := cell{who.name, column{s.name, w.name}}
		measured[at] = append(measured[at], s.work/elapsed.Seconds())
	}
	return os.RemoveAll(dir)
}

// measure times one workload in a subdirectory of the contestant's mounts.
func (c contest) measure(who contestant, w workload, b *blocks, subdir string) (time.Duration, error) {
	mount := who.a
	if w.remote {
		mount = who.b
	}
	paths := b.paths(filepath.Join(mount, subdir))
	// Looking warms the mount's metadata cache, so only those who need it wait.
	if w.remote && who.eventual {
		if err := awaitVisible(paths, b.size); err != nil {
			return 0, err
		}
	}
	if err := c.settle(len(b.written)); err != nil {
		return 0, err
	}

	start := time.Now()
	for n, path := range paths {
		if err := w.each(b, n, path); err != nil {
			return 0, fmt.Errorf("%s: %w", b.name(n), err)
		}
	}
	elapsed := time.Since(start)

	if w.verify != nil {
		return elapsed, w.verify(b)
	}
	return elapsed, nil
}

// awaitVisible waits, without reading data, until every path has its full size.
func awaitVisible(paths []string, size int) error {
	deadline := time.Now().Add(visibleTimeout)
	for _, path := range paths {
		for !hasSize(path, size) {
			if time.Now().After(deadline) {
				return fmt.Errorf("%s is not visible after %v", path, visibleTimeout)
			}
			time.Sleep(visiblePoll)
		}
	}
	return nil
}

func hasSize(path string, size int) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() == int64(size)
}

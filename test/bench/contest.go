package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/bench"
)

// A contest is one stage of a run.
type contest struct {
	contestants []contestant
	network     network
	rounds      int
	patience    time.Duration         // once a peer or the floor has had this long in a suite, it starts no more rounds
	pause       time.Duration         // how long to wait after each turn's blocks have been removed
	scratch     string                // a directory on the backing filesystem
	quiesce     func(bytes int) error // called before every timed workload
	progress    io.Writer
}

// run adds a suite's figures to measured. A contestant that fails has none, and
// the rest go on.
func (c contest) run(s suite, measured results) error {
	b, err := bench.NewBlocks(s.sizes)
	if err != nil {
		return err
	}
	defer b.Free()
	b.OwnRDDs = s.ownRDDs

	spent, failures := map[contestantName]time.Duration{}, map[contestantName]error{}
	for b.Round = 0; b.Round == 0 || b.Round < c.rounds && !s.once; b.Round++ {
		// Rotating the order spreads any drift in the machine's speed over all the contestants.
		for _, who := range rotated(c.contestants, b.Round) {
			tooSlow := (who.name == floor || slices.Contains(peers, who.name)) && spent[who.name] > c.patience
			if tooSlow || failures[who.name] != nil || len(s.workloadsOf(who, c.network)) == 0 {
				continue
			}
			started := time.Now()
			t := &turn{who: who, blocks: b, scratch: c.scratch, quiesce: c.quiesce}
			if err := c.takeTurn(t, s, measured); err != nil {
				failures[who.name] = fmt.Errorf("%s: %w", who.name, err)
				for _, w := range s.workloads {
					delete(measured[s.titleOf(w)], who.name)
				}
			}
			spent[who.name] += time.Since(started)
		}
	}
	return errors.Join(slices.Collect(maps.Values(failures))...)
}

func rotated(contestants []contestant, by int) []contestant {
	by %= len(contestants)
	return slices.Concat(contestants[by:], contestants[:by])
}

// takeTurn runs a suite's workloads in a fresh directory, and then removes it unless the suite keeps it.
func (c contest) takeTurn(t *turn, s suite, measured results) (err error) {
	if t.a, err = os.MkdirTemp(filepath.Join(t.who.a, string(s.level)), s.name); err != nil {
		return err
	}
	t.b = filepath.Join(t.who.b, string(s.level), filepath.Base(t.a))
	if !s.keep {
		defer func() {
			err = errors.Join(err, os.RemoveAll(t.a))
			time.Sleep(c.pause)
		}()
	}
	started, figures := time.Now(), ""
	for _, w := range s.workloadsOf(t.who, c.network) {
		t.timed = w.name != ""
		value, err := t.run(w)
		if err != nil {
			return fmt.Errorf("%s: %w", s.titleOf(w), err)
		}
		if t.timed {
			measured.add(s.titleOf(w), t.who.name, value)
			figures += " " + formatFigure(value)
		}
	}
	fmt.Fprintf(c.progress, "%s, round %d, %s, in %.1f s:%s\n", s.title, t.blocks.Round+1, t.who.name, time.Since(started).Seconds(), figures)
	return nil
}

package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// A series is a suite for blockfs alone. It has no peers, so each of its figures comes with a
// yardstick of its own: a figure to compare it with.
type series struct {
	name    string
	caption string
	trials  []trial
}

// A trial is one measurement of a series. It runs in fresh directories, and checks its results
// outside the timed part.
type trial struct {
	name string
	once bool // takes too long to set up for more than one round
	run  func(trialEnv) ([]comparison, error)
}

// A comparison is a figure and its yardstick, in the same unit.
type comparison struct {
	unit              string
	figure, yardstick figure
}

type figure struct {
	name  string
	value float64
}

// run returns a Markdown table of medians.
func (s series) run(env trialEnv, rounds int, progress io.Writer) (string, error) {
	var table strings.Builder
	fmt.Fprintf(&table, "Rounds: %d; %s: %s.\n\n", rounds, s.name, s.caption)
	table.WriteString("| Median | Unit | blockfs | Yardstick | Its figure | Ratio |\n|---|---|--:|---|--:|--:|\n")
	for _, t := range s.trials {
		fmt.Fprintf(progress, "%s: %s\n", s.name, t.name)
		var measured [][]comparison
		for len(measured) == 0 || len(measured) < rounds && !t.once {
			round, err := t.runInFreshDirs(env)
			if err != nil {
				return "", fmt.Errorf("%s, %s: %w", s.name, t.name, err)
			}
			measured = append(measured, round)
		}
		table.WriteString(formatMedians(measured))
	}
	return table.String(), nil
}

func (t trial) runInFreshDirs(env trialEnv) ([]comparison, error) {
	dir, err := os.MkdirTemp(env.a, "trial")
	if err != nil {
		return nil, err
	}
	name := filepath.Base(dir)
	env.a, env.b, env.backing = dir, filepath.Join(env.b, name), filepath.Join(env.backing, name)
	if err := os.Mkdir(env.backing, 0o700); err != nil {
		return nil, err
	}
	round, err := t.run(env)
	if err != nil {
		return nil, err
	}
	return round, errors.Join(os.RemoveAll(env.a), os.RemoveAll(env.backing))
}

// formatMedians returns a table line for each of a trial's comparisons.
func formatMedians(rounds [][]comparison) string {
	var lines strings.Builder
	for i, c := range rounds[0] {
		var figures, yardsticks []float64
		for _, round := range rounds {
			figures, yardsticks = append(figures, round[i].figure.value), append(yardsticks, round[i].yardstick.value)
		}
		own, other := median(figures), median(yardsticks)
		lines.WriteString(tableLine(c.figure.name, []string{c.unit, formatFigure(own), c.yardstick.name, formatFigure(other), formatRatio(own / other)}))
	}
	return lines.String()
}

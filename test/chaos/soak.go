package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"
)

const (
	soakSamples = 40
	chorePause  = 50 * time.Millisecond
)

// gauge is something of which a node must not use more and more.
type gauge struct {
	name  string
	slack int64 // growth that counts as flat, beside slackPercent
}

// The slack is what pooled buffers and idle connections make a flat gauge wander by.
const slackPercent = 10

var gauges = [...]gauge{{"resident KiB", 8 << 10}, {"heap KiB", 3 << 10}, {"descriptors", 8}, {"goroutines", 8}}

// sample is a node's reading of each gauge.
type sample [len(gauges)]int64

type soakCommand struct {
	For time.Duration `default:"20m" help:"How long the load lasts."`
}

func (s soakCommand) Run(c *cluster, l *load) error {
	if err := l.populate(); err != nil {
		return err
	}
	dice, chores := rand.New(rand.NewPCG(l.seed, 0)), 0
	samples := make([][]sample, len(c.nodes))
	var total tally
	for i := range soakSamples {
		l.start()
		for end := time.Now().Add(s.For / soakSamples); time.Now().Before(end); time.Sleep(chorePause) {
			chores++
			if err := bounded("a chore", patience, func() error { return c.chore(chores, dice) }); err != nil {
				return err
			}
		}
		if err := l.stop(); err != nil {
			return err
		}
		calls, err := l.audit()
		if err = errors.Join(err, calls.failure); err != nil {
			return err
		}
		total.add(calls)
		fmt.Printf("sample %2d of %d:", i+1, soakSamples)
		for _, n := range c.nodes {
			reading, err := c.sample(n)
			if err != nil {
				return err
			}
			samples[n.index] = append(samples[n.index], reading)
			fmt.Printf(" %v %v", n, reading)
		}
		fmt.Println()
	}
	fmt.Printf("%d chores, %v\nmedians of the second quarter and of the last:\n", chores, total)
	return c.judge(samples)
}

func (c *cluster) sample(n *node) (sample, error) {
	s, err := c.status(n)
	if err != nil {
		return sample{}, err
	}
	descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", n.pid))
	if err != nil {
		return sample{}, err
	}
	resident, err := n.residentKiB()
	for _, own := range s.Nodes {
		if own.Name == n.name && own.Heap > 0 && own.Goroutines > 0 {
			return sample{resident, own.Heap >> 10, int64(len(descriptors)), own.Goroutines}, err
		}
	}
	return sample{}, fmt.Errorf("the status has no figures for node %v: %+v", n, s)
}

// residentKiB leaves out the pages of files, among which are the blocks in memory.
func (n *node) residentKiB() (size int64, err error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(text), "RssAnon:")
	_, err = fmt.Sscan(rest, &size)
	return size, err
}

func (c *cluster) judge(samples [][]sample) (err error) {
	for _, n := range c.nodes {
		fmt.Printf("node %v:", n)
		for i, g := range gauges {
			var series []int64
			for _, s := range samples[n.index] {
				series = append(series, s[i])
			}
			early, late, flat := g.trend(series)
			fmt.Printf("  %s %d to %d", g.name, early, late)
			if !flat {
				err = errors.Join(err, fmt.Errorf("node %v: %s grew from %d to %d", n, g.name, early, late))
			}
		}
		fmt.Println()
	}
	return err
}

// trend compares the second quarter with the last. In the first, caches and pools fill.
func (g gauge) trend(series []int64) (early, late int64, flat bool) {
	quarter := len(series) / 4
	median := func(part []int64) int64 { return slices.Sorted(slices.Values(part))[len(part)/2] }
	early, late = median(series[quarter:2*quarter]), median(series[len(series)-quarter:])
	return early, late, late <= early+early*slackPercent/100+g.slack
}

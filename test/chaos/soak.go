package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	soakSamples = 40
	churnPause  = 50 * time.Millisecond
)

// gauge is a resource whose use by a node must not keep growing.
type gauge struct {
	name  string
	slack int64 // growth that is allowed on top of slackPercent
}

// slackPercent allows for pooled buffers and idle connections, which make a gauge wander.
const slackPercent = 10

var gauges = [...]gauge{{"resident KiB", 8 << 10}, {"heap KiB", 3 << 10}, {"descriptors", 8}, {"goroutines", 8}}

// sample is a node's reading of each gauge.
type sample [len(gauges)]int64

type soakCommand struct {
	For time.Duration `default:"20m" help:"How long the load lasts."`
}

func (s soakCommand) Run(tb *testbed, l *load) error {
	if err := l.populate(); err != nil {
		return err
	}
	rng, rounds := rand.New(rand.NewPCG(l.seed, 0)), 0
	samples := make([][]sample, len(tb.nodes))
	var total tally
	for i := range soakSamples {
		l.start()
		for end := time.Now().Add(s.For / soakSamples); time.Now().Before(end); time.Sleep(churnPause) {
			rounds++
			if err := unlessHung("a round of churn", func() error { return tb.churn(rounds, rng) }); err != nil {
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
		for _, n := range tb.nodes {
			reading, err := takeSample(n)
			if err != nil {
				return err
			}
			samples[n.index] = append(samples[n.index], reading)
			fmt.Printf(" %v %v", n, reading)
		}
		fmt.Println()
	}
	fmt.Printf("%d rounds of churn, %v\nmedians of the second quarter and of the last:\n", rounds, total)
	return tb.checkFlat(samples)
}

// takeSample reads each of the gauges.
func takeSample(n *node) (sample, error) {
	status, err := n.Status()
	if err != nil {
		return sample{}, err
	}
	own, ownErr := n.OwnStatus(status)
	descriptors, filesErr := n.OpenFiles()
	resident, memoryErr := n.AnonymousKiB()
	if err := errors.Join(ownErr, filesErr, memoryErr); err != nil {
		return sample{}, err
	}
	if own.Heap == 0 || own.Goroutines == 0 {
		return sample{}, fmt.Errorf("the status has no figures for node %v: %+v", n, own)
	}
	return sample{resident, int64(own.Heap) >> 10, int64(len(descriptors)), int64(own.Goroutines)}, nil
}

// checkFlat prints the trend of each gauge on each node, and fails if one has grown.
func (tb *testbed) checkFlat(samples [][]sample) (err error) {
	for _, n := range tb.nodes {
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

// trend compares the median of the second quarter with that of the last. It skips the first, in
// which caches and pools fill.
func (g gauge) trend(series []int64) (early, late int64, flat bool) {
	quarter := len(series) / 4
	median := func(part []int64) int64 { return slices.Sorted(slices.Values(part))[len(part)/2] }
	early, late = median(series[quarter:2*quarter]), median(series[len(series)-quarter:])
	return early, late, late <= early+early*slackPercent/100+g.slack
}

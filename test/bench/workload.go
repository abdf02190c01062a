package main

import "slices"

// A suite is a list of workloads that run in order on the same blocks.
type suite struct {
	name      string // for --suite; several can share one
	title     string
	sizes     []int // of its blocks
	ownRDDs   bool  // see bench.Blocks
	once      bool  // takes too long for more than one round
	workloads []workload
}

// A workload yields one figure. One without a name has no figure: it prepares for the next workload,
// or checks the one before.
type workload struct {
	name  string
	unit  unit
	place place
	run   func(*turn) (float64, error)
	goals []goal
}

// place is the mount that a workload runs on.
type place int

const (
	onA place = iota
	onB
	withoutFUSE // on a, for the backing filesystem alone
)

type unit string

const (
	mibPerSecond    unit = "MiB/s"
	blocksPerSecond unit = "blocks/s"
	readsPerSecond  unit = "reads/s"
	inSeconds       unit = "s"
	inMilliseconds  unit = "ms"
)

// speedup is how many times better one figure is than another.
func (u unit) speedup(own, other float64) float64 {
	if u == inSeconds || u == inMilliseconds {
		return other / own
	}
	return own / other
}

// A goal is a row of the table, which compares a contestant's figure with a yardstick.
type goal struct {
	subject   contestantName
	yardstick yardstick
	must      float64 // the least speedup, or 0 if it is only reported
}

// A yardstick is what a figure is compared with: the best figure among some contestants.
type yardstick struct {
	name     string
	among    []contestantName
	workload string // the workload whose figures count, if that is not the goal's own
}

var (
	betterPeer        = yardstick{name: "better peer", among: peers}
	backingFilesystem = yardstick{name: "backing", among: []contestantName{backing}}
)

// as names a workload.
func (w workload) as(name string) workload {
	w.name = name
	return w
}

// must adds a goal for blockfs at its defaults.
func (w workload) must(times float64, y yardstick) workload { return w.with(goal{blockfs, y, times}) }

// also adds goals against the better peer for some variants.
func (w workload) also(times float64, subjects ...contestantName) workload {
	for _, subject := range subjects {
		w = w.with(goal{subject, betterPeer, times})
	}
	return w
}

func (w workload) with(g goal) workload {
	w.goals = append(slices.Clip(w.goals), g)
	return w
}

func (s suite) titleOf(w workload) string { return s.title + ": " + w.name }

// workloadsOf returns the workloads that a contestant runs. It leaves out those that the contestant
// cannot do and, for a variant, all those after the last that has a goal for it.
func (s suite) workloadsOf(who contestant) []workload {
	var chosen []workload
	needed := 0
	for _, w := range s.workloads {
		if w.place == onB && who.sharing == local || w.place == withoutFUSE && who.name != backing {
			continue
		}
		chosen = append(chosen, w)
		if !slices.Contains(variants, who.name) || slices.ContainsFunc(w.goals, func(g goal) bool { return g.subject == who.name }) {
			needed = len(chosen)
		}
	}
	return chosen[:needed]
}

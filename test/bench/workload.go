package main

import "slices"

// A suite is a list of workloads that run in order on the same blocks.
type suite struct {
	name      string // for --suite; several can share one
	title     string
	sizes     []int // of its blocks
	ownRDDs   bool  // see bench.Blocks
	once      bool  // takes too long for more than one round
	keep      bool  // leaves its files, which take little room but long to remove
	level     level
	workloads []workload
}

// A workload yields one figure. One without a name has no figure: it prepares for the next workload,
// or checks the one before.
type workload struct {
	name  string
	unit  unit
	place place
	run   func(*turn) (float64, error)
	// runFloor, unless nil, is what the floor runs in place of run.
	runFloor func(*turn) (float64, error)
	goals    []goal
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

// A network is the kind of link between the hosts. Each has a table.
type network string

const (
	noDelay network = "nodelay"
	delayed network = "delay"
)

// A goal is a row of a network's table, which compares a contestant's figure with a yardstick.
type goal struct {
	subject   contestantName
	network   network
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

// must adds a goal against the better peer on each network.
func (w workload) must(withNoDelay, withDelay float64) workload {
	return w.mustOn(noDelay, withNoDelay, betterPeer).mustOn(delayed, withDelay, betterPeer)
}

// mustOn adds one goal for blockfs at its defaults.
func (w workload) mustOn(n network, times float64, y yardstick) workload {
	return w.with(goal{blockfs, n, y, times})
}

func (w workload) with(g goal) workload {
	w.goals = append(slices.Clip(w.goals), g)
	return w
}

func (s suite) titleOf(w workload) string { return s.title + ": " + w.name }

// workloadsOf returns the workloads that a contestant can run, or none if the network's table has no
// place for its figures.
func (s suite) workloadsOf(who contestant, n network) []workload {
	wanted := slices.ContainsFunc(s.workloads, func(w workload) bool {
		return slices.ContainsFunc(w.goalsOn(n), func(g goal) bool { return g.involves(who.name) })
	})
	if !wanted || s.level != oneCopy && !slices.Contains(who.levels, s.level) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.workloads), func(w workload) bool {
		elsewhere := len(w.goals) > 0 && len(w.goalsOn(n)) == 0
		return elsewhere || w.place == onB && who.sharing == local || w.place == withoutFUSE && who.name != backing
	})
}

func (w workload) goalsOn(n network) []goal {
	return slices.DeleteFunc(slices.Clone(w.goals), func(g goal) bool { return g.network != n })
}

// involves reports whether a goal needs a contestant's figure. Only a goal that can be missed needs
// the floor's.
func (g goal) involves(who contestantName) bool {
	return who == g.subject || slices.Contains(g.yardstick.among, who) || who == floor && g.must > 0
}

package bench

import (
	"os"
	"slices"
	"time"
)

// progressEvery is the pause between reports of progress, which is long enough not to
// affect the figures.
const progressEvery = 100 * time.Millisecond

// Set is some blocks of one size.
type Set struct {
	Count int `json:"count"`
	Size  int `json:"size"`
}

// Footprint is about what the blocks take of a tier.
func (s Set) Footprint() int64 {
	page := os.Getpagesize()
	return int64(s.Count) * int64((s.Size+page-1)/page*page)
}

// Result is how long one step took over a set.
type Result struct {
	Set
	Step            string  `json:"step"`
	Seconds         float64 `json:"seconds"`
	BlocksPerSecond float64 `json:"blocks_per_second"`
	BytesPerSecond  float64 `json:"bytes_per_second,omitempty"`
}

// Run measures one mount, in an empty directory.
type Run struct {
	Dir  string
	Peer string // "", or the same directory on another node
	// Progress is called before each step, and now and then within one. An error ends the run.
	Progress func(doing string, done, total int) error
}

type step struct {
	name       string
	dir        string
	run        func(Pass) (float64, error)
	movesBytes bool
}

// Measure writes, reads and removes each set in turn.
func (r Run) Measure(sets []Set) (results []Result, err error) {
	read := func(p Pass) (float64, error) { return p.Read(ReadFile) }
	steps := slices.DeleteFunc([]step{
		{"write", r.Dir, func(p Pass) (float64, error) { return p.Write(CallSize) }, true},
		{"read", r.Dir, read, true},
		{"first remote read", r.Peer, read, true},
		{"remote re-read", r.Peer, read, true},
		{"remove", r.Dir, Pass.Remove, false},
	}, func(s step) bool { return s.dir == "" })
	for _, set := range sets {
		measured, err := r.measureSet(set, steps)
		if err != nil {
			return nil, err
		}
		results = append(results, measured...)
	}
	return results, nil
}

func (r Run) measureSet(set Set, steps []step) (results []Result, err error) {
	blocks, err := NewBlocks(slices.Repeat([]int{set.Size}, set.Count))
	if err != nil {
		return nil, err
	}
	defer blocks.Free()
	for _, s := range steps {
		result := Result{Set: set, Step: s.name}
		if err := r.Progress(s.name, 0, set.Count); err != nil {
			return nil, err
		}
		if result.Seconds, err = s.run(Pass{Blocks: blocks, Dir: s.dir, Clock: Time, Before: r.reporter(s, set)}); err != nil {
			return nil, err
		}
		result.BlocksPerSecond = float64(set.Count) / result.Seconds
		if s.movesBytes {
			result.BytesPerSecond = result.BlocksPerSecond * float64(set.Size)
		}
		results = append(results, result)
	}
	return results, nil
}

func (r Run) reporter(s step, set Set) func(n int) error {
	last := time.Now()
	return func(n int) error {
		if time.Since(last) < progressEvery {
			return nil
		}
		last = time.Now()
		return r.Progress(s.name, n, set.Count)
	}
}

// Time is a Pass.Clock that measures elapsed time.
func Time(work func() error) (seconds float64, err error) {
	start := time.Now()
	err = work()
	return time.Since(start).Seconds(), err
}

package main

import (
	"github.com/blockfs/blockfs/internal/bench"
)

// trialEnv is what a trial runs in.
type trialEnv struct {
	a, b    string // the same directory, through each worker's mount
	backing string // a directory on the backing filesystem
	blockfs string // the program
	quiesce func(bytes int) error
}

// seconds quiesces the machine for work on this many bytes, and then times the work.
func (env trialEnv) seconds(bytes int, work func() error) (float64, error) {
	if err := env.quiesce(bytes); err != nil {
		return 0, err
	}
	return bench.Time(work)
}

// speeds times each of some pieces of work on this many bytes, and returns their speeds in MiB/s.
func (env trialEnv) speeds(bytes int, works ...func() error) ([]float64, error) {
	var speeds []float64
	for _, work := range works {
		seconds, err := env.seconds(bytes, work)
		if err != nil {
			return nil, err
		}
		speeds = append(speeds, float64(bytes)/mib/seconds)
	}
	return speeds, nil
}

package main

import (
	"fmt"
	"os"
	"os/exec"

	"github.com/blockfs/blockfs/internal/bench"
)

// A site is where a trial runs.
type site struct {
	a, b    string // one directory, on the master's node and on the other
	backing string // a directory on the backing filesystem
	blockfs string // the program
	settle  func(bytes int) error
}

// seconds settles the machine for work over so many bytes, and then times it.
func (s site) seconds(bytes int, work func() error) (float64, error) {
	if err := s.settle(bytes); err != nil {
		return 0, err
	}
	return bench.Time(work)
}

// speeds times each of some pieces of work over so many bytes, in MiB/s.
func (s site) speeds(bytes int, works ...func() error) ([]float64, error) {
	var speeds []float64
	for _, work := range works {
		seconds, err := s.seconds(bytes, work)
		if err != nil {
			return nil, err
		}
		speeds = append(speeds, float64(bytes)/mib/seconds)
	}
	return speeds, nil
}

// output runs a program in the C locale, with a file as its input, and returns
// what it printed.
func output(input, program string, args ...string) ([]byte, error) {
	file, err := os.Open(input)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stderr, cmd.Env = file, os.Stderr, append(os.Environ(), "LC_ALL=C")
	printed, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", program, err)
	}
	return printed, nil
}

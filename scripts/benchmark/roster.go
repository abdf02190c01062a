package main

import (
	"fmt"
	"os"
	"strings"
)

// role is a contestant's part in the ratios.
type role string

const (
	subject role = "subject" // is compared with the others
	peer    role = "peer"
	backing role = "backing"
)

// A contestant is one store with two mounts. Blocks are written on a.
type contestant struct {
	name     string
	role     role
	eventual bool // a write on a takes time to show on b
	a, b     string
}

func (c contestant) distributed() bool { return c.a != c.b }

// readRoster reads a contestant from each line of a file. Its fields are
// separated by tabs: name, role, "immediate" or "eventual", mount a, mount b.
func readRoster(path string) ([]contestant, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the roster that scripts/bench writes: %w", err)
	}
	var contestants []contestant
	for line := range strings.Lines(string(text)) {
		f := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if len(f) != 5 {
			return nil, fmt.Errorf("%s: want 5 fields in %q", path, line)
		}
		contestants = append(contestants, contestant{
			name: f[0], role: role(f[1]), eventual: f[2] == "eventual", a: f[3], b: f[4],
		})
	}
	return contestants, nil
}

package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// An entrant is a name that the scripts in contestants/ enter.
type entrant string

const (
	blockfs   entrant = "blockfs"
	mooseFS   entrant = "MooseFS"
	seaweedFS entrant = "SeaweedFS"
	backing   entrant = "backing"
	devShm    entrant = "/dev/shm"
	diskOnly  entrant = "DISK_ONLY"

	nonMaster     entrant = "writer not the master"
	underTLS      entrant = "TLS"
	noPassthrough entrant = "no passthrough"
	threeMasters  entrant = "three masters"
)

var (
	peers = []entrant{mooseFS, seaweedFS}
	// variants are blockfs with one thing changed.
	variants = []entrant{nonMaster, underTLS, noPassthrough, threeMasters}
)

// sharing is how what is written on a contestant's a comes to its b.
type sharing string

const (
	immediate sharing = "immediate"
	eventual  sharing = "eventual"
	local     sharing = "local" // never
)

// A contestant is one store with two mounts.
type contestant struct {
	name    entrant
	sharing sharing
	a, b    string
	level   string // for blockfs, unless it is the default
}

// readRoster reads a contestant from each line of a file, with tabs between its fields.
func readRoster(path string) ([]contestant, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the roster that scripts/bench writes: %w", err)
	}
	var contestants []contestant
	for line := range strings.Lines(string(text)) {
		f := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if len(f) != 5 || !slices.Contains([]sharing{immediate, eventual, local}, sharing(f[1])) {
			return nil, fmt.Errorf("%s: want name, sharing, a, b and level in %q", path, line)
		}
		contestants = append(contestants, contestant{entrant(f[0]), sharing(f[1]), f[2], f[3], f[4]})
	}
	return contestants, nil
}

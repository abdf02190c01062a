package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// contestantName is a name that the scripts in contestants/ give to add_contestant.
type contestantName string

const (
	blockfs   contestantName = "blockfs"
	mooseFS   contestantName = "MooseFS"
	seaweedFS contestantName = "SeaweedFS"
	backing   contestantName = "backing"
	devShm    contestantName = "/dev/shm"
	diskOnly  contestantName = "DISK_ONLY"

	nonMaster     contestantName = "writer not the master"
	underTLS      contestantName = "TLS"
	noPassthrough contestantName = "no passthrough"
	threeMasters  contestantName = "three masters"
)

var (
	peers = []contestantName{mooseFS, seaweedFS}
	// variants are blockfs with one thing changed.
	variants = []contestantName{nonMaster, underTLS, noPassthrough, threeMasters}
)

// sharing says when a write on a contestant's mount a shows on its mount b.
type sharing string

const (
	immediate sharing = "immediate"
	eventual  sharing = "eventual"
	local     sharing = "local" // never
)

// A contestant is one store with two mounts.
type contestant struct {
	name    contestantName
	sharing sharing
	a, b    string
	level   string // for blockfs, unless it is the default
}

// readContestants reads a contestant from each line of a file, with tabs between its fields.
func readContestants(path string) ([]contestant, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the list of contestants that scripts/bench writes: %w", err)
	}
	var contestants []contestant
	for line := range strings.Lines(string(text)) {
		f := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if len(f) != 5 || !slices.Contains([]sharing{immediate, eventual, local}, sharing(f[1])) {
			return nil, fmt.Errorf("%s: want name, sharing, a, b and level in %q", path, line)
		}
		contestants = append(contestants, contestant{contestantName(f[0]), sharing(f[1]), f[2], f[3], f[4]})
	}
	return contestants, nil
}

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
	blockfs       contestantName = "blockfs"
	mooseFS       contestantName = "MooseFS"
	seaweedFS     contestantName = "SeaweedFS"
	backing       contestantName = "backing"
	devShm        contestantName = "/dev/shm"
	diskOnly      contestantName = "DISK_ONLY"
	floor         contestantName = "floor"
	noPassthrough contestantName = "no passthrough"
)

var peers = []contestantName{mooseFS, seaweedFS}

// A level is a directory of a contestant's mounts, whose files it stores in a certain way.
type level string

const (
	oneCopy    level = "" // the root
	twoCopies  level = "two-copies"
	memoryOnly level = "memory-only"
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
	levels  []level // besides oneCopy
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
		if len(f) < 4 || !slices.Contains([]sharing{immediate, eventual, local}, sharing(f[1])) {
			return nil, fmt.Errorf("%s: want name, sharing, a, b and any levels in %q", path, line)
		}
		who := contestant{name: contestantName(f[0]), sharing: sharing(f[1]), a: f[2], b: f[3]}
		for _, dir := range f[4:] {
			who.levels = append(who.levels, level(dir))
		}
		contestants = append(contestants, who)
	}
	return contestants, nil
}

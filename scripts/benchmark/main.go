// Command benchmark measures mounted filesystems as block stores and prints the
// results as Markdown. scripts/bench starts the filesystems and then runs it.
//
// A suite is a size and number of blocks with a list of workloads. In each round
// every contestant takes a turn at each suite, in a fresh directory. The clock
// runs without a break through a workload, and covers only system calls.
//
// The suites commands and growth are for blockfs alone: each is a series of trials.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"
)

type options struct {
	Suite      []string `default:"large,small,commands" enum:"large,small,commands,growth" help:"Suites to run, from: ${enum}."`
	Rounds     int      `default:"5" help:"Rounds to take the median of."`
	LargeSize  byteSize `default:"192MiB" help:"Size of a large block."`
	LargeCount int      `default:"2" help:"Large blocks in a round."`
	SmallSize  byteSize `default:"6000" help:"Size of a small block."`
	SmallCount int      `default:"2000" help:"Small blocks in a round."`

	TextSize    byteSize `default:"128MiB" help:"commands: the most Go source to use."`
	Starts      int      `default:"100" help:"commands: compute hits in a round."`
	Appends     int      `default:"5000" help:"growth: lines in the shorter of two growing files."`
	HugeSize    byteSize `default:"1GiB" help:"growth: size of the block that a line is appended to."`
	ListCount   int      `default:"200000" help:"growth: blocks for ls -l."`
	RemoveCount int      `default:"100000" help:"growth: blocks for rm --rdd."`

	// These are for scripts/bench.
	Check   bool   `hidden:"" help:"Only check the flags."`
	Roster  string `hidden:"" help:"List of contestants, on the backing filesystem."`
	Blockfs string `hidden:"" env:"BLOCKFS" help:"The blockfs program."`
}

func main() {
	var opts options
	cli := kong.Parse(&opts, kong.Name("bench"))
	if !opts.Check {
		cli.FatalIfErrorf(run(opts))
	}
}

func run(opts options) error {
	contestants, err := readRoster(opts.Roster)
	if err != nil {
		return err
	}
	dataDir := filepath.Dir(opts.Roster)
	c := contest{
		contestants: contestants,
		suites:      opts.suites(),
		rounds:      opts.Rounds,
		settle:      machine{dataDir: dataDir}.settle,
		progress:    os.Stderr,
	}
	if len(c.suites) > 0 {
		rates, err := c.run()
		if err != nil {
			return err
		}
		fmt.Println(report(c, rates))
	}
	i := slices.IndexFunc(contestants, func(who contestant) bool { return who.role == subject })
	switch {
	case i >= 0:
		return runSeries(opts, site{a: contestants[i].a, b: contestants[i].b, backing: dataDir, blockfs: opts.Blockfs, settle: c.settle})
	case len(c.suites) == 0:
		return errors.New("the suites commands and growth need the contestant blockfs")
	}
	return nil
}

func runSeries(opts options, at site) error {
	var chosen []series
	if slices.Contains(opts.Suite, "commands") {
		commands, err := commandsSeries(opts)
		if err != nil {
			return err
		}
		chosen = append(chosen, commands)
	}
	if slices.Contains(opts.Suite, "growth") {
		chosen = append(chosen, growthSeries(opts))
	}
	for _, s := range chosen {
		table, err := s.run(at, opts.Rounds, os.Stderr)
		if err != nil {
			return err
		}
		fmt.Println(table)
	}
	return nil
}

// Validate is called by kong.
func (o options) Validate() error {
	if min(o.Rounds, o.LargeCount, o.SmallCount, o.Starts, o.Appends, o.ListCount, o.RemoveCount) < 1 || min(o.LargeSize, o.SmallSize, o.TextSize, o.HugeSize) < 1 {
		return errors.New("rounds, counts and sizes must be at least 1")
	}
	return nil
}

func (o options) suites() []suite {
	all := []suite{
		largeSuite(int(o.LargeSize), o.LargeCount),
		smallSuite(int(o.SmallSize), o.SmallCount),
	}
	return slices.DeleteFunc(all, func(s suite) bool { return !slices.Contains(o.Suite, s.name) })
}

// byteSize is a flag such as 6000 or 192MiB.
type byteSize int

func (s *byteSize) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	*s = byteSize(n)
	return err
}

// Command benchmark measures mounted filesystems as block stores and prints the
// results as Markdown. scripts/bench starts the filesystems and then runs it.
//
// A suite is a size and number of blocks with a list of workloads. In each round
// every contestant takes a turn at each suite, in a fresh directory. The clock
// runs without a break through a workload, and covers only system calls.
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
	Suite      []string `default:"large,small" enum:"large,small" help:"Suites to run."`
	Rounds     int      `default:"5" help:"Rounds to take the median of."`
	LargeSize  byteSize `default:"192MiB" help:"Size of a large block."`
	LargeCount int      `default:"2" help:"Large blocks in a round."`
	SmallSize  byteSize `default:"6000" help:"Size of a small block."`
	SmallCount int      `default:"2000" help:"Small blocks in a round."`

	// These two are for scripts/bench.
	Check  bool   `hidden:"" help:"Only check the flags."`
	Roster string `hidden:"" help:"List of contestants, on the backing filesystem."`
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
	c := contest{
		contestants: contestants,
		suites:      opts.suites(),
		rounds:      opts.Rounds,
		settle:      machine{dataDir: filepath.Dir(opts.Roster)}.settle,
		progress:    os.Stderr,
	}
	rates, err := c.run()
	if err != nil {
		return err
	}
	_, err = fmt.Print(report(c, rates))
	return err
}

// Validate is called by kong.
func (o options) Validate() error {
	if min(o.Rounds, o.LargeCount, o.SmallCount, int(o.LargeSize), int(o.SmallSize)) < 1 {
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

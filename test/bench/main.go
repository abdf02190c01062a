// Command bench measures mounted filesystems as block stores and prints the
// results as Markdown. scripts/bench starts the filesystems and then runs it.
//
// A contestant is a filesystem with two mounts, a and b, on different hosts. The peers are the other
// distributed filesystems, and the floor is a bare program that does only what any of them must.
// A suite is some blocks and a list of workloads, each with its goals. In each round every contestant
// takes a turn at the suite, in a fresh directory. Each stage of scripts/bench adds its figures to
// the file of its network, and a last call for each network prints its table.
//
// The suites commands and growth are for blockfs alone: each is a series of trials.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"
)

type options struct {
	Rounds       int           `default:"3" help:"Rounds to take the median of."`
	Patience     time.Duration `default:"5s" help:"A peer or the floor gets no more rounds of a suite once it has had this long."`
	LargeSize    byteSize      `default:"128MiB" help:"Size of a large block. The suites calls and orders use half of it."`
	LargeCount   int           `default:"2" help:"Large blocks in a round."`
	SmallSize    byteSize      `default:"6000" help:"Size of a small block."`
	SmallCount   int           `default:"600" help:"Small blocks in a round. The sweep uses a third as many, at most."`
	Subtree      string        `default:"crypto" help:"tar, git, tree: the part of the Go source to use, or . for all."`
	Operations   int           `default:"40" help:"clients: puts and gets by each client in a round."`
	Samples      int           `default:"20000" help:"epoch: small files. It has one round."`
	FillTime     time.Duration `default:"10s" help:"epoch: a peer reads only the files that it has written in this time."`
	Packages     int           `default:"20" help:"build: packages to compile."`
	Transactions int           `default:"50" help:"sqlite: transactions in a round."`
	Sizes        []byteSize    `default:"1,1000,64KiB,1MiB,5MiB,32MiB,4GiB" help:"sweep: sizes of block. Those of 1 GiB or more have one round."`

	TextSize    byteSize `default:"128MiB" help:"commands: the most Go source to use."`
	Starts      int      `default:"100" help:"commands: compute hits in a round."`
	Appends     int      `default:"5000" help:"growth: lines in the shorter of two growing files."`
	HugeSize    byteSize `default:"1GiB" help:"growth: size of the block that a line is appended to."`
	ListCount   int      `default:"200000" help:"growth: blocks for ls -l."`
	RemoveCount int      `default:"100000" help:"growth: blocks for rm --rdd."`

	// These are for scripts/bench.
	Check       bool     `hidden:"" help:"Only check the flags."`
	Suite       []string `hidden:"" help:"Suites to run."`
	Budget      byteSize `hidden:"" help:"Each node's memory budget in the suite pressure."`
	Contestants string   `hidden:"" help:"List of contestants, on the backing filesystem. Without one, print the table."`
	Results     string   `hidden:"" help:"File that gathers the figures of all stages on this network."`
	Network     network  `hidden:"" enum:"nodelay,delay" default:"nodelay" help:"The kind of link between the hosts."`
	Link        link     `embed:""`
	Blockfs     string   `hidden:"" env:"BLOCKFS" help:"The blockfs program."`
}

func main() {
	exitIfLoader()
	var opts options
	cli := kong.Parse(&opts, kong.Name("bench"))
	cli.FatalIfErrorf(run(opts))
}

func run(opts options) error {
	source, err := goSourceDir()
	if err != nil {
		return err
	}
	source = filepath.Join(source, opts.Subtree)
	if _, err := os.ReadDir(source); err != nil || opts.Check {
		return err
	}
	suites := allSuites(opts, source)
	measured, err := loadResults(opts.Results)
	if err != nil {
		return err
	}
	if opts.Contestants == "" {
		fmt.Print(report{suites, opts.Network, opts.Rounds, measured}.table())
		return nil
	}
	return runStage(opts, suites, measured)
}

func runStage(opts options, suites []suite, measured results) error {
	contestants, err := readContestants(opts.Contestants)
	if err != nil {
		return err
	}
	delay, err := opts.Link.roundTrip()
	if err != nil {
		return err
	}
	measured.add(roundTripTitle, backing, 1000*delay.Seconds())
	dataDir := filepath.Dir(opts.Contestants)
	m, err := newMachine(dataDir)
	if err != nil {
		return err
	}
	c := contest{
		contestants: contestants,
		network:     opts.Network,
		rounds:      opts.Rounds,
		patience:    opts.Patience,
		pause:       deletionDelay,
		scratch:     dataDir,
		quiesce:     m.quiesce,
		progress:    os.Stderr,
	}
	for _, s := range suites {
		if slices.Contains(opts.Suite, s.name) {
			err = errors.Join(err, c.run(s, measured), measured.save(opts.Results))
		}
	}
	for _, who := range contestants {
		if who.name == blockfs {
			err = errors.Join(err, runSeries(opts, trialEnv{a: who.a, b: who.b, backing: dataDir, blockfs: opts.Blockfs, quiesce: c.quiesce}))
		}
	}
	return err
}

func runSeries(opts options, env trialEnv) error {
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
		table, err := s.run(env, opts.Rounds, os.Stderr)
		if err != nil {
			return err
		}
		fmt.Println(table)
	}
	return nil
}

// Validate is called by kong.
func (o options) Validate() error {
	if min(o.Rounds, o.LargeCount, o.SmallCount, o.Operations, o.Samples, o.Packages, o.Transactions, o.Starts, o.Appends, o.ListCount, o.RemoveCount) < 1 ||
		slices.Min(append([]byteSize{o.LargeSize, o.SmallSize, o.Budget, o.TextSize, o.HugeSize}, o.Sizes...)) < 1 {
		return errors.New("rounds, counts and sizes must be at least 1")
	}
	return nil
}

// byteSize is a flag such as 6000 or 192MiB.
type byteSize int

func (s *byteSize) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	*s = byteSize(n)
	return err
}

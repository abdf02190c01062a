package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/blockfs/blockfs/internal/control"
	"github.com/blockfs/blockfs/internal/monitor"
	"github.com/blockfs/blockfs/master/proto"
)

const (
	// minInterval is two heartbeats, so that each sample has new figures from each node.
	minInterval = 500 * time.Millisecond
	// answerTime is how long a sample may take before the last report counts as out of date.
	answerTime  = 2 * time.Second
	clearScreen = "\x1b[H\x1b[2J"
)

var errNoAnswer = errors.New("the node or its master does not answer")

type topCommand struct {
	Path     string    `arg:"" help:"Any path in a mount."`
	Interval timeLimit `short:"i" default:"1s" placeholder:"TIME" help:"The time between reports, from 500ms. Default: ${default}."`
	Count    number    `short:"n" placeholder:"N" help:"Stop after this many reports. Default: go on until Ctrl-C."`
	JSON     bool      `help:"Print a line of JSON for each report."`
}

func (*topCommand) Help() string {
	return "All but the tiers' use is per second. WRITTEN and PUTS count a block when it is published. " +
		"OPENED is the whole size of the blocks that were opened for reading, and the HITS say where those were found. " +
		"IN and OUT are bytes from and to other nodes.\n\n" + examples(
		"blockfs top /mnt/blocks",
		"blockfs top /mnt/blocks --interval 10s --count 1 --json",
	)
}

// Validate is called by kong.
func (c *topCommand) Validate() error {
	if time.Duration(c.Interval) < minInterval {
		return fmt.Errorf("--interval must be at least %v", minInterval)
	}
	return nil
}

// Run prints a report at every interval. If there are no figures it says so, because an
// old table on the screen would look live. It fails if the last report had no figures.
func (c *topCommand) Run() (missing error) {
	samples := sampler{path: c.Path}
	var before []proto.NodeStatus // nil at first, and after a gap
	ticks := time.NewTicker(time.Duration(c.Interval))
	for reports := number(0); ; <-ticks.C {
		after, err := samples.next()
		switch _, masterless := errors.AsType[*noMasterError](err); {
		case masterless || errors.Is(err, errNoAnswer):
			missing, err = err, c.printGap(err)
			reports++
		case err == nil && before == nil:
			ticks.Reset(time.Duration(c.Interval))
		case err == nil:
			missing, err = nil, c.print(topReport{time.Now(), monitor.Between(before, after)})
			reports++
		}
		if err != nil || c.Count != 0 && reports == c.Count {
			return cmp.Or(err, missing)
		}
		before = after
	}
}

// sampler has at most one call under way, which may outlast many reports.
type sampler struct {
	path   string
	answer <-chan outcome[control.Sampled]
}

// next returns a sample. After answerTime it fails with errNoAnswer, and the next call
// waits for the same sample.
func (s *sampler) next() ([]proto.NodeStatus, error) {
	if s.answer == nil {
		s.answer = inBackground(s.call)
	}
	select {
	case got := <-s.answer:
		s.answer = nil
		return got.value.Nodes, got.err
	case <-time.After(answerTime):
		return nil, errNoAnswer
	}
}

// call opens the path anew each time, so that it keeps nobody from unmounting.
func (s *sampler) call() (control.Sampled, error) {
	if view, masterless, _ := control.WithoutMaster(s.path); masterless {
		return control.Sampled{}, &noMasterError{view}
	}
	sampled, err := callNear(s.path, control.Sample, control.None{})
	return sampled, explainNoMaster(s.path, err)
}

// printGap prints why there are no figures, in place of a report.
func (c *topCommand) printGap(cause error) error {
	if c.JSON {
		return json.NewEncoder(os.Stdout).Encode(struct {
			Time  time.Time `json:"time"`
			Error string    `json:"error"`
		}{time.Now(), cause.Error()})
	}
	start, end := "", "\n"
	if term.IsTerminal(int(os.Stdout.Fd())) && c.Count != 1 {
		start, end = clearScreen, ""
	}
	_, err := fmt.Printf("%s%s  no figures: %v\n%s", start, time.Now().Format(time.TimeOnly), cause, end)
	return err
}

type topReport struct {
	Time time.Time `json:"time"`
	monitor.Throughput
}

// print writes a report. On a terminal it redraws the screen, unless there is to be only
// one report.
func (c *topCommand) print(report topReport) error {
	if c.JSON {
		return json.NewEncoder(os.Stdout).Encode(report)
	}
	title := fmt.Sprintf("%s  nodes: %d", report.Time.Format(time.TimeOnly), len(report.Nodes))
	_, height, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil || c.Count == 1 {
		return printRates("", title, report.Throughput, "\n")
	}
	const otherLines = 5
	if room := max(height-otherLines, 1); height > 0 && len(report.Nodes) > room {
		slices.SortStableFunc(report.Nodes, func(a, b monitor.NodeRates) int { return cmp.Compare(traffic(b), traffic(a)) })
		report.Nodes, title = report.Nodes[:room], fmt.Sprintf("%s, of which the busiest %d", title, room)
	}
	return printRates(clearScreen, title, report.Throughput, "")
}

func traffic(n monitor.NodeRates) float64 {
	return n.Written.Bytes + n.Opened.Bytes + n.Sent + n.Received
}

func printRates(start, title string, t monitor.Throughput, end string) error {
	rows := [][]string{{"NODE", "MEMORY", "DISK", "WRITTEN", "PUTS", "OPENED", "HITS:MEM/DISK/REMOTE", "EVICTED", "IN", "OUT", "ERRORS"}}
	t.Total.Name = "(all)"
	for _, n := range append(t.Nodes, t.Total) {
		if n.Silent {
			rows = append(rows, append([]string{n.Name}, make([]string, len(rows[0])-1)...))
			continue
		}
		rows = append(rows, []string{
			n.Name, share(n.Used.Memory, n.Capacity.Memory), share(n.Used.Disk, n.Capacity.Disk),
			bytesOf(int64(n.Written.Bytes)), figure(n.Written.Blocks), bytesOf(int64(n.Opened.Bytes)),
			figure(n.MemoryHits.Blocks) + "/" + figure(n.DiskHits.Blocks) + "/" + figure(n.RemoteHits.Blocks),
			figure(n.Evicted.Blocks), bytesOf(int64(n.Received)), bytesOf(int64(n.Sent)), figure(n.Errors),
		})
	}
	_, before := fmt.Printf("%s%s; rates are per second\n", start, title)
	table := printTable(rows)
	_, after := fmt.Print(end)
	return errors.Join(before, table, after)
}

func share(part, whole int64) string {
	return fmt.Sprintf("%.0f%%", 100*float64(part)/float64(max(whole, 1)))
}

// figure keeps decimals only where they matter.
func figure(value float64) string {
	if value < 10 {
		return humanize.Ftoa(math.Round(100*value) / 100)
	}
	return humanize.Comma(int64(math.Round(value)))
}

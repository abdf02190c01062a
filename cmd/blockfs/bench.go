package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/bench"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/control"
)

const maxBenchBlocks = 1_000_000

type benchCommand struct {
	Dir        string `arg:"" help:"A directory in a mount. The blocks go into a new one below it, which is then removed."`
	Peer       string `placeholder:"DIR" help:"The same directory in another node's mount on this machine, to measure remote reads."`
	Level      string `help:"The blocks' level. Default: the directory's."`
	LargeSize  amount `default:"64MiB" placeholder:"SIZE" help:"Size of a large block. Default: ${default}."`
	LargeCount number `default:"4" placeholder:"N" help:"Large blocks, or 0 for none. Default: ${default}."`
	SmallSize  amount `default:"6000" placeholder:"SIZE" help:"Size of a small block. Default: ${default}."`
	SmallCount number `default:"2000" placeholder:"N" help:"Small blocks, or 0 for none. Default: ${default}."`
	Evict      bool   `help:"Run even if the blocks would push others out of memory, which ends those that are only there."`
	JSON       bool   `help:"Print JSON."`
}

func (*benchCommand) Help() string {
	return "One thread writes, reads and removes large blocks, and then small ones. Every byte that it reads is checked.\n\n" + examples(
		"blockfs bench /mnt/blocks",
		"blockfs bench /mnt/blocks --level DISK_ONLY_2 --large-size 256MiB",
		"blockfs bench /mnt/a --peer /mnt/b --json",
	)
}

// Validate is called by kong.
func (c *benchCommand) Validate() error {
	if most := max(c.LargeCount, c.SmallCount); most == 0 || most > maxBenchBlocks {
		return fmt.Errorf("the counts can be up to %d, and one must be at least 1", maxBenchBlocks)
	}
	limit := machineMemory() / 4
	for _, set := range c.sets() {
		if int64(set.Size) > limit/int64(set.Count) {
			return fmt.Errorf("the blocks of each size are held in memory, and can take at most %s here", bytesOf(limit))
		}
	}
	if c.Level == "" {
		return nil
	}
	_, err := block.ParseLevel(c.Level)
	return err
}

func (c *benchCommand) sets() []bench.Set {
	sets := []bench.Set{{Count: int(c.LargeCount), Size: int(c.LargeSize)}, {Count: int(c.SmallCount), Size: int(c.SmallSize)}}
	return slices.DeleteFunc(sets, func(set bench.Set) bool { return set.Count == 0 })
}

type benchReport struct {
	Level   string         `json:"level"`
	Results []bench.Result `json:"results"`
}

func (c *benchCommand) Run() error {
	level, err := c.prepare()
	if err != nil {
		return err
	}
	var results []bench.Result
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	err = deferSignals(func() (err error) {
		results, err = c.measure(ctx, level)
		return err
	}, cancel)
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(benchReport{level.String(), results})
	}
	rows := [][]string{{"BLOCKS", "STEP", "SECONDS", "MiB/s", "BLOCKS/s"}}
	for _, r := range results {
		rows = append(rows, []string{
			fmt.Sprint(r.Count, " x ", bytesOf(int64(r.Size))), r.Step, fmt.Sprintf("%.3f", r.Seconds), mibOf(r.BytesPerSecond), figure(r.BlocksPerSecond),
		})
	}
	fmt.Println("level:", level)
	return printTable(rows)
}

func mibOf(bytes float64) string {
	if bytes == 0 {
		return ""
	}
	return figure(bytes / (1 << 20))
}

// prepare returns the blocks' level, after checking that they will not evict other blocks
// from memory.
func (c *benchCommand) prepare() (block.Level, error) {
	here, err := callIn(c.Dir, control.Sample, control.None{})
	if err != nil {
		return 0, err
	}
	if c.Peer != "" {
		if there, err := callIn(c.Peer, control.Sample, control.None{}); err != nil {
			return 0, err
		} else if there.Self == here.Self {
			return 0, fmt.Errorf("--peer %q is on the same node as %q", c.Peer, c.Dir)
		}
	}
	level, err := c.level()
	_, notPinned := unix.Getxattr(c.Dir, "user.blockfs.pin", nil)
	if err != nil || c.Evict || !level.Memory() && notPinned != nil {
		return level, err
	}
	var need int64
	for _, set := range c.sets() {
		need = max(need, set.Footprint())
	}
	for _, n := range here.Nodes {
		if room := n.Free.Memory + n.Cached.Memory; need > room && (n.ID == here.Self || level.Replicas() > 1) {
			return 0, fmt.Errorf("the blocks need %s of memory, and node %s has %s to spare: use a smaller --large-size or --small-count, "+
				"--level DISK_ONLY, or --evict", bytesOf(need), printable(n.Name), bytesOf(room))
		}
	}
	return level, nil
}

func (c *benchCommand) level() (block.Level, error) {
	if c.Level != "" {
		return block.ParseLevel(c.Level)
	}
	var text [64]byte
	n, err := unix.Getxattr(c.Dir, bench.LevelAttribute, text[:])
	if err != nil {
		return 0, control.Explain(c.Dir, err)
	}
	return block.ParseLevel(string(text[:n]))
}

func (c *benchCommand) measure(ctx context.Context, level block.Level) (results []bench.Result, err error) {
	bar := newProgress()
	defer bar.close()
	run := bench.Run{Progress: func(doing string, done, total int) error {
		bar.show(doing, done, total)
		return ctx.Err()
	}}
	if run.Dir, err = os.MkdirTemp(c.Dir, "blockfs-bench-"); err != nil {
		return nil, control.Explain(c.Dir, err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(run.Dir)) }()
	if c.Peer != "" {
		run.Peer = filepath.Join(c.Peer, filepath.Base(run.Dir))
		if _, err := os.Stat(run.Peer); err != nil {
			return nil, fmt.Errorf("--peer %q is not the same directory as %q: %w", c.Peer, c.Dir, err)
		}
	}
	if err := bench.SetLevel(run.Dir, level.String()); err != nil {
		return nil, err
	}
	return run.Measure(c.sets())
}

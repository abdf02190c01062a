package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/control"
	"github.com/blockfs/blockfs/internal/shuffle"
)

// maxMaps bounds --maps, as block.MaxPartitions does --partitions.
const maxMaps = 1 << 20

type shuffleCommand struct {
	Write  shuffleWriteCommand  `cmd:"" help:"Partition the lines of standard input by key, and publish them as a map output."`
	Read   shuffleReadCommand   `cmd:"" help:"Print one partition of every map output, once all are there."`
	Status shuffleStatusCommand `cmd:"" help:"Show map outputs, their holders, and what is missing."`
}

type shuffleWriteCommand struct {
	Dir        string `arg:"" help:"The shuffle's directory."`
	Shuffle    number `required:"" placeholder:"S" help:"The shuffle's number."`
	Map        number `required:"" placeholder:"M" help:"This map's number, from 0."`
	Partitions number `required:"" placeholder:"R" help:"How many partitions to make."`
	Delimiter  string `placeholder:"TEXT" help:"What ends a line's key; \\t is a tab. Default: a space or a tab."`
	Buffer     size   `default:"64MiB" help:"Memory for lines. The rest spill to the directory in TMPDIR."`
}

func (*shuffleWriteCommand) Help() string {
	return examples("blockfs shuffle write /mnt/blocks --shuffle 0 --map 0 --partitions 8 <part-0")
}

func (c *shuffleWriteCommand) Run() error {
	const maxBuffer = 2 << 30
	output := block.MapOutput{Shuffle: uint64(c.Shuffle), Map: uint64(c.Map)}
	switch {
	case c.Partitions < 1 || c.Partitions > block.MaxPartitions:
		return fmt.Errorf("--partitions must be from 1 to %d", block.MaxPartitions)
	case !block.IsID(output.DataName()):
		return errors.New("--shuffle must fit in 31 bits")
	}
	dir, err := control.OpenDir(c.Dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	// Find a wrong directory before the input is used up.
	if _, err := control.Begin.Call(dir, control.Beginning{Check: true}); err != nil {
		return err
	}
	w := shuffle.NewWriter(int(c.Partitions), int(min(c.Buffer, maxBuffer)))
	defer w.Close()
	if err := w.AddLines(os.Stdin, shuffle.Keys{Delimiter: []byte(strings.ReplaceAll(c.Delimiter, `\t`, "\t"))}); err != nil {
		return err
	}
	_, err = control.Put(dir, []string{output.DataName(), output.IndexName()}, false, func(files []io.Writer) error {
		return w.WriteOutput(files[0], files[1])
	})
	return err
}

type shuffleReadCommand struct {
	Dir       string    `arg:"" help:"The shuffle's directory."`
	Shuffle   number    `required:"" placeholder:"S" help:"The shuffle's number."`
	Partition number    `required:"" placeholder:"R" help:"The partition to print, from 0."`
	Maps      number    `required:"" placeholder:"N" help:"How many maps there are: 0 to N-1."`
	Timeout   timeLimit `default:"60s" help:"How long to wait for maps; 0 for no limit."`
}

func (*shuffleReadCommand) Help() string {
	return examples("blockfs shuffle read /mnt/blocks --shuffle 0 --partition 3 --maps 4 | sort")
}

func (c *shuffleReadCommand) Run() error {
	if err := c.awaitMaps(); err != nil {
		return err
	}
	open := func(m int) (io.ReadCloser, error) { return os.Open(c.path(m)) }
	return shuffle.Gather(os.Stdout, int(c.Maps), open, func(m int, err error) error {
		return errors.Join(fmt.Errorf("map %d: %w", m, err), c.checkMaps())
	})
}

func (c *shuffleReadCommand) path(m int) string {
	return filepath.Join(c.Dir, block.MapOutput{Shuffle: uint64(c.Shuffle), Map: uint64(m)}.PartitionName(uint64(c.Partition)))
}

// awaitMaps waits for every map output, and checks them, so that most failures come before
// anything is printed.
func (c *shuffleReadCommand) awaitMaps() error {
	if c.Maps > maxMaps {
		return errTooManyMaps
	}
	deadline := c.Timeout.deadline()
	for m := range int(c.Maps) {
		if published, err := control.AwaitPath(c.path(m), deadline); err != nil {
			return err
		} else if !published {
			break
		}
	}
	return c.checkMaps()
}

func (c *shuffleReadCommand) checkMaps() error {
	const maxNamed = 20
	outputs, err := outputsOf(c.Dir, &c.Shuffle, c.Maps, false)
	var problems []error
	for _, o := range outputs {
		if o.Problem == "" && o.Partitions <= uint64(c.Partition) {
			o.Problem = fmt.Sprintf("it has only %d partitions", o.Partitions)
		}
		if o.Problem != "" && o.Map < uint64(c.Maps) {
			problems = append(problems, fmt.Errorf("map %d (%s): %s", o.Map, block.MapOutput{Shuffle: o.Shuffle, Map: o.Map}, o.Problem))
		}
	}
	if len(problems) > maxNamed {
		problems = append(problems[:maxNamed], fmt.Errorf("and %d more maps", len(problems)-maxNamed))
	}
	return errors.Join(append(problems, err)...)
}

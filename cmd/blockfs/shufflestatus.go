package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/blockfs/blockfs/internal/control"
)

var errTooManyMaps = fmt.Errorf("--maps can be at most %d", maxMaps)

type shuffleStatusCommand struct {
	Dir     string  `arg:"" help:"The shuffles' directory."`
	Shuffle *number `placeholder:"S" help:"Show only this shuffle."`
	Maps    number  `placeholder:"N" help:"With --shuffle, also show which of maps 0 to N-1 are missing."`
	JSON    bool    `help:"Print JSON."`
}

func (*shuffleStatusCommand) Help() string {
	return examples("blockfs shuffle status /mnt/blocks --shuffle 0 --maps 4")
}

func (c *shuffleStatusCommand) Run() error {
	outputs, err := outputsOf(c.Dir, c.Shuffle, c.Maps, true)
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(outputs)
	}
	rows := [][]string{{"SHUFFLE", "MAP", "PARTITIONS", "SIZE", "HOLDERS", "STATE"}}
	for _, o := range outputs {
		rows = append(rows, []string{
			strconv.FormatUint(o.Shuffle, 10), strconv.FormatUint(o.Map, 10), strconv.FormatUint(o.Partitions, 10),
			bytesOf(o.Size), strings.Join(o.Holders, ","), cmp.Or(o.Problem, "ok"),
		})
	}
	return printTable(rows)
}

// outputsOf lists a directory's map outputs, and those of a shuffle's first maps
// that are missing.
func outputsOf(dir string, shuffle *number, maps number, thorough bool) ([]control.Output, error) {
	switch {
	case maps > maxMaps:
		return nil, errTooManyMaps
	case maps > 0 && shuffle == nil:
		return nil, errors.New("--maps needs --shuffle")
	}
	outputs, err := callIn(dir, control.Outputs, control.Tracking{Shuffle: (*uint64)(shuffle), Thorough: thorough})
	if err != nil {
		return nil, err
	}
	present := map[uint64]bool{}
	for _, o := range outputs {
		present[o.Map] = true
	}
	for m := range uint64(maps) {
		if !present[m] {
			outputs = append(outputs, control.Output{Shuffle: uint64(*shuffle), Map: m, Holders: []string{}, Problem: "missing"})
		}
	}
	slices.SortFunc(outputs, func(a, b control.Output) int {
		return cmp.Or(cmp.Compare(a.Shuffle, b.Shuffle), cmp.Compare(a.Map, b.Map))
	})
	return outputs, nil
}

package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/blockfs/blockfs/internal/control"
)

type locateCommand struct {
	Paths    []string `arg:"" name:"path" sep:"none" help:"Blocks in a mount or, with --match, directories."`
	Match    string   `placeholder:"GLOB" help:"Show the blocks in each directory whose names match."`
	AskNodes bool     `help:"Ask every node what it holds, rather than the master."`
	JSON     bool     `help:"Print JSON."`
}

func (*locateCommand) Help() string {
	return examples(
		"blockfs locate /mnt/blocks/rdd_3_7",
		"blockfs locate /mnt/blocks --match 'rdd_3_*' --json",
	)
}

// Run reports the blocks that it can, and fails if there were others.
func (c *locateCommand) Run() error {
	var errs []error
	blocks := []control.Block{}
	for _, path := range c.Paths {
		found, err := c.locate(path)
		blocks, errs = append(blocks, found...), append(errs, err)
	}
	failures := errors.Join(errs...)
	switch {
	case c.JSON:
		return errors.Join(printJSON(blocks), failures)
	case len(blocks) == 0:
		return failures
	}
	rows := [][]string{{"BLOCK", "SIZE", "LEVEL", "COPIES"}}
	for _, b := range blocks {
		var copies []string
		for _, c := range b.Copies {
			copies = append(copies, c.Node+" "+strings.Join(c.Tiers, ",")+" "+c.Role)
		}
		rows = append(rows, []string{b.Path, bytesOf(b.Size), b.Level, strings.Join(copies, "; ")})
	}
	return errors.Join(printTable(rows), failures)
}

func (c *locateCommand) locate(path string) ([]control.Block, error) {
	if c.Match != "" {
		blocks, err := callIn(path, control.Locate, control.Locating{Name: c.Match, Pattern: true, AskNodes: c.AskNodes})
		for i := range blocks {
			blocks[i].Path = filepath.Join(path, blocks[i].Path)
		}
		return blocks, err
	}
	if err := checkBlock(path); errors.Is(err, errDirectory) {
		return nil, fmt.Errorf("%w: use --match for the blocks in it", err)
	} else if err != nil {
		return nil, err
	}
	dir, name, err := control.OpenParent(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	blocks, err := control.Locate.Call(dir, control.Locating{Name: name, AskNodes: c.AskNodes})
	for i := range blocks {
		blocks[i].Path = path
	}
	return blocks, err
}

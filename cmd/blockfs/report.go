package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/blockfs/blockfs/fs"
	"github.com/blockfs/blockfs/master"
)

type statusCommand struct {
	Path string `arg:"" help:"Any path in a mount."`
	JSON bool   `help:"Print JSON."`
}

func (c *statusCommand) Run() error {
	status, err := fs.Status(c.Path)
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(status)
	}
	rows := [][]string{{"NODE", "ROLE", "ADDRESS", "HOST", "RACK", "MEMORY", "DISK", "COPIES"}}
	for _, n := range status.Nodes {
		rows = append(rows, []string{
			n.Name, roleOf(n), n.Addr, n.Host, n.Rack,
			bytesOf(n.Used.Memory) + " / " + bytesOf(n.Capacity.Memory),
			bytesOf(n.Used.Disk) + " / " + bytesOf(n.Capacity.Disk),
			strconv.Itoa(n.Copies),
		})
	}
	for _, name := range status.Away {
		rows = append(rows, []string{name, "away", "", "", "", "", "", ""})
	}
	if err := printTable(rows); err != nil {
		return err
	}
	_, err = fmt.Printf("\nblocks: %d (%s), under-replicated: %d, lost: %d\n", status.Blocks, bytesOf(status.Bytes), status.UnderReplicated, status.Lost)
	return err
}

func roleOf(n master.NodeStatus) string {
	if n.Master {
		return "master"
	}
	return "node"
}

type locateCommand struct {
	Paths []string `arg:"" name:"path" sep:"none" help:"Blocks in a mount."`
	JSON  bool     `help:"Print JSON."`
}

// Run reports the blocks that it can, and fails if there were others.
func (c *locateCommand) Run() error {
	var failures error
	blocks := []fs.Block{}
	for _, path := range c.Paths {
		if b, err := fs.Locate(path); err == nil {
			blocks = append(blocks, b)
		} else {
			failures = errors.Join(failures, err)
		}
	}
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

func bytesOf(n int64) string { return humanize.IBytes(uint64(n)) }

func printJSON[T master.Status | []fs.Block](report T) error {
	out := json.NewEncoder(os.Stdout)
	out.SetIndent("", "  ")
	return out.Encode(report)
}

func printTable(rows [][]string) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = printable(cell)
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}

// printable keeps a cell from being empty, or from steering the terminal.
func printable(cell string) string {
	switch {
	case cell == "":
		return "-"
	case strings.ContainsFunc(cell, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }):
		return strconv.Quote(cell)
	}
	return cell
}

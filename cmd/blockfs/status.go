package main

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/control"
	"github.com/blockfs/blockfs/master/proto"
)

type statusCommand struct {
	Path string `arg:"" help:"Any path in a mount."`
	JSON bool   `help:"Print JSON."`
}

type statusReport struct {
	proto.Status
	Errors []control.Failure `json:"errors"`
}

// masterlessReport stands in for a statusReport. It has none of the cluster's counts,
// so that no script takes them for zero.
type masterlessReport struct {
	NoMaster  bool              `json:"no_master"`
	Self      block.NodeID      `json:"self"`
	Seen      []block.Node      `json:"seen"`
	SeenTotal int               `json:"seen_total"`
	Errors    []control.Failure `json:"errors"`
}

func (c *statusCommand) Run() error {
	report, err := unlessNoMaster(c.Path, c.ask)
	if masterless, ok := errors.AsType[*noMasterError](err); ok {
		return errors.Join(c.printLocalView(masterless.view), err)
	} else if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(report)
	}
	return errors.Join(printStatus(report.Status), printFailures(report.Errors))
}

func (c *statusCommand) ask() (statusReport, error) {
	status, err := callNear(c.Path, control.Status, control.None{})
	if err != nil {
		return statusReport{}, err
	}
	failures, err := callNear(c.Path, control.Failures, control.None{})
	return statusReport{status, append([]control.Failure{}, failures...)}, err
}

func (c *statusCommand) printLocalView(view control.LocalView) error {
	if c.JSON {
		return printJSON(masterlessReport{true, view.Self, view.Nodes, view.LiveNodes, append([]control.Failure{}, view.Failures...)})
	}
	rows := [][]string{{"NODE", "STARTED AS", "ADDRESS", "HOST", "RACK"}}
	for _, n := range view.Nodes {
		name, role := n.Name, "node"
		if n.ID == view.Self {
			name += " (this node)"
		}
		if n.Master {
			role = "master"
		}
		rows = append(rows, []string{name, role, n.Addr, n.Host, n.Rack})
	}
	fmt.Printf("no master leads; live nodes that this one sees: %d\n\n", view.LiveNodes)
	return errors.Join(printTable(rows), printFailures(view.Failures))
}

func printStatus(status proto.Status) error {
	rows := [][]string{{"NODE", "ROLE", "ADDRESS", "HOST", "RACK", "MEMORY", "DISK", "COPIES"}}
	for _, n := range status.Nodes {
		rows = append(rows, []string{
			n.Name, status.RoleOf(n), n.Addr, n.Host, n.Rack,
			memoryOf(n),
			bytesOf(n.Used.Disk) + " / " + bytesOf(n.Capacity.Disk),
			strconv.Itoa(n.Copies),
		})
	}
	for _, name := range status.Away {
		rows = append(rows, []string{name, status.RoleOfAway(name), "", "", "", "", "", ""})
	}
	if err := printTable(rows); err != nil {
		return err
	}
	_, err := fmt.Printf("\nblocks: %d (%s), under-replicated: %d, lost: %d\n", status.Blocks, bytesOf(status.Bytes), status.UnderReplicated, status.Lost)
	for _, warning := range status.Warnings {
		fmt.Println("warning:", printable(warning))
	}
	return err
}

func printFailures(failures []control.Failure) error {
	const shown = 10
	if len(failures) == 0 {
		return nil
	}
	if len(failures) > shown {
		fmt.Printf("\nrecent errors on this mount (the last %d of %d; --json has all):\n", shown, len(failures))
	} else {
		fmt.Println("\nrecent errors on this mount:")
	}
	rows := [][]string{{"TIME", "COUNT", "UID", "CALL", "NAME", "ERRNO", "CAUSE"}}
	for _, f := range failures[max(len(failures)-shown, 0):] {
		rows = append(rows, []string{f.Time.Local().Format(time.TimeOnly), strconv.Itoa(f.Count), fmt.Sprint(f.UID), f.Call, f.Name, f.Errno, f.Cause})
	}
	return printTable(rows)
}

func memoryOf(n proto.NodeStatus) string {
	text := bytesOf(n.Used.Memory) + " / " + bytesOf(n.Capacity.Memory)
	if n.Reserved > 0 {
		text += " (" + bytesOf(n.Reserved) + " reserved)"
	}
	return text
}

func (*statusCommand) Help() string {
	return examples(
		"blockfs status /mnt/blocks",
		"blockfs status /mnt/blocks --json | jq .lost",
	)
}

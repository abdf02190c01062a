package main

import (
	"fmt"
	"strconv"

	"github.com/blockfs/blockfs/control"
	"github.com/blockfs/blockfs/master"
)

type statusCommand struct {
	Path string `arg:"" help:"Any path in a mount."`
	JSON bool   `help:"Print JSON."`
}

func (c *statusCommand) Run() error {
	dir, err := control.OpenNear(c.Path)
	if err != nil {
		return err
	}
	defer dir.Close()
	status, err := control.Status.Call(dir, control.None{})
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
			memoryOf(n),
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

func memoryOf(n master.NodeStatus) string {
	text := bytesOf(n.Used.Memory) + " / " + bytesOf(n.Capacity.Memory)
	if n.Reserved > 0 {
		text += " (" + bytesOf(n.Reserved) + " reserved)"
	}
	return text
}

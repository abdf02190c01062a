package main

import (
	"errors"
	"slices"

	"github.com/blockfs/blockfs/internal/doctor"
)

type doctorCommand struct {
	Node stoppedNode `embed:""`
	JSON bool        `help:"Print JSON."`
}

func (*doctorCommand) Help() string {
	return "Give it the mount point and flags that the node is mounted with. It fails if the node could not start; " +
		"a warning is of something slow or tight. It contacts only the addresses in --join.\n\n" + examples(
		"blockfs doctor /mnt/blocks",
		"blockfs doctor /mnt/blocks --join 10.0.0.1 --json",
	)
}

func (c *doctorCommand) Run() error {
	dir, cfg, err := c.Node.config()
	if err != nil {
		return err
	}
	var findings []doctor.Finding
	_ = uninterrupted(func() error { // it makes a trial mount
		findings = doctor.Examine(doctor.Target{Node: cfg, Dir: dir, HTTP: string(c.Node.Flags.HTTP), MachineMemory: machineMemory()})
		return nil
	})
	if c.JSON {
		err = printJSON(findings)
	} else {
		err = printDiagnosis(findings)
	}
	if err == nil && slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Result == doctor.Failed }) {
		return errors.New("some checks failed")
	}
	return err
}

func printDiagnosis(findings []doctor.Finding) error {
	var rows [][]string
	for _, f := range findings {
		rows = append(rows, []string{string(f.Result), f.Check, f.Detail})
		if f.Fix != "" {
			rows = append(rows, []string{" ", " ", "fix: " + f.Fix})
		}
	}
	return printTable(rows)
}

package main

import (
	"errors"
	"fmt"

	"github.com/blockfs/blockfs/internal/control"
	"github.com/blockfs/blockfs/master/proto"
)

type fsckCommand struct {
	Path   string `arg:"" help:"Any path in a mount. The whole cluster is checked."`
	Repair bool   `help:"Replace bad and missing copies now, and wait for that."`
	JSON   bool   `help:"Print JSON."`
}

func (*fsckCommand) Help() string {
	return examples(
		"blockfs fsck /mnt/blocks",
		"blockfs fsck /mnt/blocks --repair",
	)
}

// Run fails if the check found anything wrong that has not been repaired.
func (c *fsckCommand) Run() error {
	found, err := c.check()
	if err != nil {
		return err
	}
	if c.JSON {
		err = printJSON(found)
	} else {
		err = printFindings(found)
	}
	switch {
	case err != nil:
		return err
	case found.CatalogFault != "":
		return errors.New("the catalog is damaged: see blockfs recover --help")
	case found.Lost > 0:
		return errors.New("some blocks have no good copy on a live node: start the nodes that are away, or remove the blocks")
	case len(found.Unchecked) > 0:
		return errors.New("some nodes could not be checked")
	case found.Short > 0 && c.Repair:
		return errors.New("some blocks could not be repaired: the other nodes are full, or cannot be reached")
	case found.Short+found.Damaged > 0 && !c.Repair:
		return errors.New("some blocks need repair: --repair waits for that")
	}
	return nil
}

func (c *fsckCommand) check() (*proto.FsckReport, error) {
	dir, err := control.OpenNear(c.Path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	bar := newProgress()
	defer bar.close()
	for {
		checked, err := control.Fsck.Call(dir, control.Checking{Repair: c.Repair})
		if err != nil || checked.Findings != nil {
			return checked.Findings, err
		}
		bar.show("checking copies", checked.Done, checked.Total)
	}
}

func printFindings(found *proto.FsckReport) error {
	var rows [][]string
	if found.CatalogFault != "" {
		rows = append(rows, []string{"catalog", found.CatalogFault})
	}
	for _, why := range found.Unchecked {
		rows = append(rows, []string{"unchecked", why})
	}
	for _, d := range found.DamagedPaths {
		rows = append(rows, []string{"damaged on " + d.Node, d.Path})
	}
	for _, path := range found.ShortPaths {
		rows = append(rows, []string{"short of replicas", path})
	}
	for _, path := range found.LostPaths {
		rows = append(rows, []string{"lost", path})
	}
	if err := printTable(rows); err != nil {
		return err
	}
	_, err := fmt.Printf("blocks: %d (%s), copies checked: %d, damaged: %d, short of replicas: %d, lost: %d\n",
		found.Blocks, bytesOf(found.Bytes), found.Checked, found.Damaged, found.Short, found.Lost)
	return err
}

package main

import (
	"errors"
	"os"

	"github.com/blockfs/blockfs/internal/control"
)

type reserveCommand struct {
	Path    string      `arg:"" help:"A directory in a mount that you can write."`
	Size    size        `arg:"" help:"How much memory, such as 512MiB."`
	Command commandLine `arg:"" sep:"none" help:"After --, the command to lend it to."`
}

func (*reserveCommand) Help() string {
	return examples("blockfs reserve /mnt/blocks 2G -- sort -S 2G input.txt")
}

func (c *reserveCommand) Run() error {
	dir, err := control.OpenNear(c.Path)
	if err != nil {
		return err
	}
	defer dir.Close()
	if _, err := control.Reserve.Call(dir, int64(c.Size)); err != nil {
		return err
	}
	err = c.Command.run(os.Stdout)
	// Closing dir would return the memory too, but only a moment after this process has
	// ended.
	_, returning := control.Reserve.Call(dir, 0)
	return errors.Join(err, returning)
}

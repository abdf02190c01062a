package main

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/control"
)

type takeCommand struct {
	Path    string `arg:"" help:"The block."`
	MaxSize amount `placeholder:"SIZE" help:"Refuse a larger block, and leave it."`
}

func (*takeCommand) Help() string {
	return examples("blockfs take /mnt/blocks/taskresult_1 --max-size 1G >result")
}

func (c *takeCommand) Run() error {
	for {
		if taken, err := c.try(); taken || err != nil {
			return err
		}
	}
}

// try takes the block's current version. It reports false if that version was removed or
// replaced while it waited for the lock.
func (c *takeCommand) try() (bool, error) {
	file, err := openBlock(c.Path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return false, err
	case c.MaxSize != 0 && info.Size() > int64(c.MaxSize):
		return false, fmt.Errorf("%q has %d bytes, which is more than --max-size", c.Path, info.Size())
	}
	// The lock lasts as long as this process, so a taker that dies takes nothing.
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX)
	}
	if err != nil {
		return false, control.Explain(c.Path, err)
	}
	if current, err := control.CanTake.Call(file, control.None{}); !current {
		return false, err
	}
	// Some filesystems report a failed write only at its close.
	if err := errors.Join(block.CopyChunks(os.Stdout, file), os.Stdout.Close()); err != nil {
		return false, err
	}
	_, err = control.Take.Call(file, control.None{})
	return true, err
}

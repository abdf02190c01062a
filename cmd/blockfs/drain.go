package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/blockfs/blockfs/internal/control"
)

const drainPoll = 100 * time.Millisecond

type drainCommand struct {
	Path string `arg:"" help:"Any path in a mount."`
	Node string `arg:"" help:"The node's name, as status shows it."`
}

func (*drainCommand) Help() string {
	return examples("blockfs drain /mnt/blocks worker-3")
}

func (c *drainCommand) Run() error {
	dir, err := control.OpenNear(c.Path)
	if err != nil {
		return err
	}
	defer dir.Close()
	bar := newProgress()
	defer bar.close()
	for most := 0; ; time.Sleep(drainPoll) {
		progress, err := control.Drain.Call(dir, strings.TrimSpace(c.Node))
		if err != nil || progress.Done {
			return err
		}
		doing := "moving blocks"
		if progress.Blocks == 0 && progress.Drafts > 0 {
			doing = fmt.Sprintf("waiting for %d files to be closed", progress.Drafts)
		}
		most = max(most, progress.Blocks)
		bar.show(doing, most-progress.Blocks, most)
	}
}

type forgetCommand struct {
	Path string `arg:"" help:"Any path in a mount."`
	Node string `arg:"" help:"The node's name, as status shows it."`
}

func (*forgetCommand) Help() string {
	return examples("blockfs forget /mnt/blocks worker-3")
}

func (c *forgetCommand) Run() error {
	_, err := callNear(c.Path, control.Forget, strings.TrimSpace(c.Node))
	return err
}

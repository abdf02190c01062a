package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/blockfs/blockfs/internal/control"
)

type waitCommand struct {
	Paths   []string  `arg:"" name:"path" sep:"none" help:"Blocks. Their directories need not exist yet."`
	Timeout timeLimit `placeholder:"TIME" help:"Fail after this long. Default: no limit."`
}

func (*waitCommand) Help() string {
	return examples("blockfs wait /mnt/blocks/taskresult_1 --timeout 5m")
}

func (c *waitCommand) Run() error {
	deadline := c.Timeout.deadline()
	var late []error
	for _, path := range c.Paths {
		if published, err := control.AwaitPath(path, deadline); err != nil {
			return err
		} else if !published {
			late = append(late, fmt.Errorf("%q was not published within %s", path, time.Duration(c.Timeout)))
		}
	}
	return errors.Join(late...)
}

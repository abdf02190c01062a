package main

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/control"
)

type rmCommand struct {
	Dir        string  `arg:"" help:"The directory that the group is in."`
	RDD        *number `xor:"group" required:"" placeholder:"N" help:"Remove rdd_N_*."`
	Shuffle    *number `xor:"group" required:"" placeholder:"N" help:"Remove the blocks and map outputs of shuffle N."`
	Broadcast  *number `xor:"group" required:"" placeholder:"N" help:"Remove broadcast_N and broadcast_N_*."`
	KeepOrigin bool    `help:"Drop only the copies that readers made."`
}

func (*rmCommand) Help() string {
	return examples(
		"blockfs rm /mnt/blocks --rdd 3",
		"blockfs rm /mnt/blocks --broadcast 0 --keep-origin",
	)
}

func (c *rmCommand) Run() error {
	req := control.Removing{KeepOrigin: c.KeepOrigin}
	for family, n := range map[block.Family]*number{block.RDDs: c.RDD, block.Shuffles: c.Shuffle, block.Broadcasts: c.Broadcast} {
		if n != nil {
			req.Group = block.Group{Family: family, Number: uint64(*n)}
		}
	}
	_, err := callIn(c.Dir, control.RemoveGroup, req)
	return err
}

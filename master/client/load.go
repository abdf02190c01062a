package client

import (
	"fmt"
	"slices"
	"time"

	"github.com/blockfs/blockfs/master/proto"
)

const (
	// To measure a node's load takes system calls on its disks. A heartbeat waits
	// beatPatience for that, and otherwise has the last figures.
	beatPatience = 20 * time.Millisecond
	// Disks that take longer than hungAfter count as hung.
	hungAfter = time.Second
)

// load returns the node's latest figures, and whether its disks have stopped answering.
func (c *Client) load() (load proto.Load, hung bool) {
	load, busyFor := c.loads.last()
	if hung = busyFor > hungAfter; hung {
		load.Problems = append(slices.Clip(load.Problems), fmt.Sprintf("a disk has not answered for %s", busyFor.Round(time.Second)))
	}
	return load, hung
}

// freshBeat is beat, with the node's figures as they are now unless a disk is hung.
func (c *Client) freshBeat() (proto.Orders, error) {
	c.loads.refresh(c.stopped, hungAfter)
	return c.beat()
}

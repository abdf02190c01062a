package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

const (
	nodeCount = 5
	// nodeTimeout is short, so that calls give up during faults, and leave doubt.
	nodeTimeout = "4s"
	// nodeMemory is less than the blocks, so that some are always being evicted.
	nodeMemory = "8MiB"
)

// diskSizes lie on both sides of the size at which a node lets the kernel write
// its drafts. The load uses a small part of either.
var diskSizes = []uint64{2 << 30, 512 << 20}

// cluster is five nodes, of which the first are masters.
type cluster struct {
	launcher
	blockfs string
	nodes   []*node
	masters int
}

func newCluster(opts options) (*cluster, error) {
	l, err := startLauncher()
	c := &cluster{launcher: l, blockfs: opts.Blockfs, masters: opts.Masters}
	for i := range nodeCount {
		name := string(rune('a' + i))
		mount := filepath.Join(opts.Work, name)
		n := &node{launcher: l, index: i, name: name, mount: mount, state: mount + ".state"}
		n.disk = disk{mount + ".disk", diskSizes[i%len(diskSizes)]}
		n.command = []string{
			"nsenter", "--net=/run/netns/" + name, c.blockfs, "mount", mount,
			"--name", name, "--host", name, "--listen", n.address() + ":" + port,
			"--state-dir", n.state, "--disk", n.disk.dir, "--secret-file", filepath.Join(opts.Work, "secret"),
			"--memory", nodeMemory, "--timeout", nodeTimeout,
		}
		if i > 0 {
			n.command = append(n.command, "--join", c.nodes[0].address())
		}
		if i < c.masters {
			n.command = append(n.command, "--master")
		}
		n.mounted.Lock()
		c.nodes = append(c.nodes, n)
	}
	return c, err
}

func (c *cluster) start(breakableState bool) error {
	if err := c.buildNetwork(); err != nil {
		return err
	}
	for _, n := range c.nodes {
		if err := errors.Join(os.Mkdir(n.mount, 0o755), n.disk.create()); err != nil {
			return err
		}
		if breakableState {
			var err error
			if n.stateDisk, err = startStateDisk(n.state); err != nil {
				return err
			}
		}
		if err := n.start(); err != nil {
			return err
		}
	}
	for _, level := range levels {
		dir := c.nodes[0].path(level)
		if err := errors.Join(os.Mkdir(dir, 0o755), setLevel(dir, level)); err != nil {
			return err
		}
	}
	return c.awaitMembers()
}

// except returns the other nodes.
func (c *cluster) except(some ...*node) []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return slices.Contains(some, n) })
}

// explain prints the end of each log, has the nodes add their stacks to it, and keeps it.
func (c *cluster) explain() {
	var ending sync.WaitGroup
	for _, n := range c.nodes {
		fmt.Printf("--- the log of node %v\n%s", n, n.lastWords())
		ending.Go(func() {
			if err := n.dumpStacks(); err != nil {
				fmt.Printf("--- node %v: %v\n", n, err)
			}
		})
	}
	ending.Wait()
}

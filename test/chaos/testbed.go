package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/blockfs/blockfs/test/cluster"
	"github.com/blockfs/blockfs/test/harness"
)

const (
	nodeCount = 5
	// nodeTimeout is short, so that calls fail during faults, with their outcome unknown.
	nodeTimeout = "4s"
	// nodeMemory is less than the blocks need, so that some are always being evicted.
	nodeMemory = "8MiB"
)

// diskSizes lie on both sides of the size at which a node lets the kernel write
// its drafts. The load uses a small part of either.
var diskSizes = []uint64{2 << 30, 512 << 20}

// testbed is five nodes, of which the first few are masters, with their disks and network.
type testbed struct {
	launcher *harness.Launcher // runs every command, since the clients have files open
	nodes    []*node
	masters  int
}

// newTestbed starts no node. With withStateDisks, each state directory can fill up, hang
// or lose its power.
func newTestbed(opts options, withStateDisks bool) (*testbed, error) {
	launcher, err := harness.StartLauncher(poller.Timeout)
	if err != nil {
		return nil, err
	}
	if err := shareMountsUnder(opts.Work); err != nil {
		return nil, err
	}
	tb := &testbed{launcher: launcher, masters: opts.Masters}
	for i := range nodeCount {
		name := string(rune('a' + i))
		n := &node{index: i, disk: disk{filepath.Join(opts.Work, name+".disk"), diskSizes[i%len(diskSizes)]}}
		n.Node = cluster.NewNode(cluster.Config{
			Program: opts.Blockfs, Name: name, Dir: opts.Work, Poller: poller, Launcher: launcher,
			NetNS: filepath.Join(netnsDir, name), Listen: n.address() + ":" + port,
			Flags: []string{"--disk", n.disk.dir, "--memory", nodeMemory, "--timeout", nodeTimeout},
		})
		if i > 0 {
			n.Join = tb.nodes[0].address()
		}
		if i < tb.masters {
			n.bootID = bootID(filepath.Join(opts.Work, name+".boot_id"))
			n.Flags, n.Under = append(n.Flags, "--master"), n.bootID.command()
			if err := n.bootID.renew(); err != nil {
				return nil, err
			}
		}
		if withStateDisks {
			n.stateDisk = &stateDisk{dir: n.StateDir}
		}
		n.mounted.Lock() // until its start
		tb.nodes = append(tb.nodes, n)
	}
	return tb, nil
}

// start returns once the cluster has formed, with a directory for each of the levels.
func (tb *testbed) start() error {
	if err := tb.buildNetwork(); err != nil {
		return err
	}
	for _, n := range tb.nodes {
		if err := n.createDisks(); err != nil {
			return err
		}
		if err := n.start(); err != nil {
			return err
		}
	}
	for _, level := range levels {
		dir := tb.nodes[0].Path(level)
		if err := errors.Join(os.Mkdir(dir, 0o755), setLevel(dir, level)); err != nil {
			return err
		}
	}
	return tb.awaitMembers()
}

// except returns the other nodes.
func (tb *testbed) except(some ...*node) []*node {
	return slices.DeleteFunc(slices.Clone(tb.nodes), func(n *node) bool { return slices.Contains(some, n) })
}

// saveEvidence follows a failure. It prints an excerpt of each log, and ends the
// nodes so that their state and stacks outlast the run.
func (tb *testbed) saveEvidence() {
	var saving sync.WaitGroup
	for _, n := range tb.nodes {
		saving.Go(func() {
			if err := n.saveEvidence(); err != nil {
				fmt.Printf("--- node %v: %v\n", n, err)
			}
		})
	}
	saving.Wait()
}

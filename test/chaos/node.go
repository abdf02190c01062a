package main

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/test/cluster"
)

// node is a node with its disks, and with what its clients must know of its faults.
// Faults start and stop it with the methods here, which keep that up to date.
type node struct {
	*cluster.Node
	index     int
	disk      disk
	stateDisk *stateDisk // nil if the state directory is a plain one
	bootID    bootID     // only a master has one

	// mounted is locked for reading during a client's call, and for writing while the node
	// is down. The empty directory under the mount would tell a client that every block has gone.
	mounted sync.RWMutex
	// stops counts the signals that have been sent to end the node's process.
	stops atomic.Int64
	// terminating is set from a SIGTERM on, since the mount can then vanish during a call.
	terminating atomic.Bool
	// unmounting asks the writers that keep files open to close them.
	unmounting atomic.Bool
}

// saysAbsent reports whether a call's error means that the cluster has no such name.
func (n *node) saysAbsent(err error) bool {
	return errors.Is(err, unix.ENOENT) && !n.terminating.Load()
}

func (n *node) createDisks() error {
	if err := n.disk.create(); err != nil || n.stateDisk == nil {
		return err
	}
	return n.stateDisk.start()
}

// start returns once the mount works, and lets the clients use it.
func (n *node) start() error {
	if err := n.Start(); err != nil {
		return err
	}
	n.terminating.Store(false)
	n.unmounting.Store(false)
	n.mounted.Unlock()
	return nil
}

// crash is kill -9. It leaves the dead mount for the next start to clear.
func (n *node) crash() error { return n.stopWith(unix.SIGKILL) }

// reboot follows the crash of a master, and makes that a power cut: see stateDisk.cutPower. The log
// is kept, as evidence.
func (n *node) reboot(seed uint64) error {
	log := n.Log()
	if err := n.stateDisk.cutPower(seed); err != nil {
		return err
	}
	return errors.Join(os.WriteFile(n.LogFile, []byte(log), 0o600), n.bootID.renew())
}

// terminate is SIGTERM, with files open and calls under way.
func (n *node) terminate() error {
	n.terminating.Store(true)
	return n.stopWith(unix.SIGTERM)
}

func (n *node) stopWith(signal unix.Signal) error {
	if err := n.Signal(signal); err != nil {
		return err
	}
	n.stops.Add(1)
	if err := n.excludeClients(); err != nil {
		return err
	}
	return n.AwaitExit()
}

// unmount is umount, which the kernel refuses until all files are closed.
func (n *node) unmount() error {
	n.unmounting.Store(true)
	if err := n.excludeClients(); err != nil {
		return err
	}
	return n.Unmount()
}

// excludeClients waits for the calls under way, and allows no more until the next start.
func (n *node) excludeClients() error {
	return unlessHung("the end of the calls to node "+n.Name, func() error {
		n.mounted.Lock()
		return nil
	})
}

// saveEvidence prints an excerpt of the node's log, ends the node with its stacks added to that log,
// and saves its state directory.
func (n *node) saveEvidence() error {
	dump := func() error {
		fmt.Printf("--- the log of node %v\n%s", n, n.Log().Excerpt())
		return n.DumpStacks()
	}
	if n.stateDisk == nil || n.stateDisk.server == nil {
		return dump()
	}
	return errors.Join(n.stateDisk.heal(), dump(), n.stateDisk.save(n.Launcher))
}

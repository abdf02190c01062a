package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// node is a blockfs process in the background, with its mount and its disk.
type node struct {
	launcher
	index     int
	name      string
	mount     string
	state     string
	disk      disk
	stateDisk *stateDisk // nil if the state directory is a plain one
	command   []string   // the same at every start
	pid       int

	// mounted is shared by the clients, and held alone while the node is down:
	// the directory under a mount would tell them that every block has gone.
	mounted sync.RWMutex
	// endings counts the signals that were sent to end its process.
	endings atomic.Int64
	// terminating is set from a SIGTERM, after which the mount can vanish under a call.
	terminating atomic.Bool
	// unmounting asks the writers that hold files open to close them.
	unmounting atomic.Bool
	// absence points to the start of a time in which no other node can reach this one.
	absence atomic.Pointer[time.Time]
}

func (n *node) String() string { return n.name }

func (n *node) path(name string) string { return filepath.Join(n.mount, name) }

// saysAbsent reports whether a call's error means that the cluster has no such name.
func (n *node) saysAbsent(err error) bool {
	return errors.Is(err, unix.ENOENT) && !n.terminating.Load()
}

// start returns once the mount works.
func (n *node) start() error {
	if err := n.run(n.command...); err != nil {
		return err
	}
	pid, err := n.output("pgrep", "--oldest", "--full", " mount "+regexp.QuoteMeta(n.mount)+" ")
	if err != nil {
		return err
	}
	if n.pid, err = strconv.Atoi(strings.TrimSpace(string(pid))); err == nil {
		n.terminating.Store(false)
		n.unmounting.Store(false)
		n.mounted.Unlock()
	}
	return err
}

func (n *node) signal(signal unix.Signal) error {
	if n.pid == 0 {
		return fmt.Errorf("node %v has not started", n)
	}
	if err := unix.Kill(n.pid, signal); err != nil {
		return fmt.Errorf("node %v has died: %w", n, err)
	}
	return nil
}

func (n *node) checkRunning() error { return n.signal(0) }

// kill is kill -9. It leaves the dead mount for the next start to clear.
func (n *node) kill() error { return n.endWith(unix.SIGKILL) }

// terminate is SIGTERM, with files open and calls under way.
func (n *node) terminate() error {
	n.terminating.Store(true)
	return n.endWith(unix.SIGTERM)
}

func (n *node) endWith(signal unix.Signal) error {
	if err := n.signal(signal); err != nil {
		return err
	}
	n.endings.Add(1)
	if err := n.excludeClients(); err != nil {
		return err
	}
	return n.awaitExit()
}

// unmount is umount, which the kernel refuses until all files are closed.
func (n *node) unmount() error {
	n.unmounting.Store(true)
	if err := n.excludeClients(); err != nil {
		return err
	}
	if err := eventually(func() error { return os.NewSyscallError("umount", unix.Unmount(n.mount, 0)) }); err != nil {
		return err
	}
	return n.awaitExit()
}

func (n *node) excludeClients() error {
	return bounded("the end of the calls to node "+n.name, patience, func() error {
		n.mounted.Lock()
		return nil
	})
}

func (n *node) awaitExit() error {
	return eventually(func() error {
		if n.checkRunning() == nil {
			return errors.New("node " + n.name + " is still running")
		}
		return nil
	})
}

// freeze returns once the signal has taken effect.
func (n *node) freeze() (healer, error) {
	if err := n.signal(unix.SIGSTOP); err != nil {
		return nil, err
	}
	return func() error { return n.signal(unix.SIGCONT) }, eventually(func() error {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.pid))
		if err == nil && !strings.Contains(string(status), "State:\tT") {
			return errors.New("node " + n.name + " has not stopped")
		}
		return err
	})
}

// dumpStacks ends the node, with its stacks added to its log, and keeps its state.
func (n *node) dumpStacks() (err error) {
	if n.stateDisk != nil {
		err = errors.Join(n.stateDisk.resume(), n.stateDisk.medium.unfill())
		defer func() { err = errors.Join(err, n.stateDisk.save(n.launcher)) }()
	}
	if n.signal(unix.SIGQUIT) == nil && n.signal(unix.SIGCONT) == nil {
		err = errors.Join(err, n.awaitExit()) // the end of the namespace sees to one that stays
	}
	return err
}

// lastWords returns the end of the node's log, or the start of a crash in it.
func (n *node) lastWords() string {
	const shown = 12
	dir := n.state
	if n.stateDisk != nil {
		dir = n.stateDisk.medium.dir // which does not hang
	}
	log, err := os.ReadFile(filepath.Join(dir, "log"))
	if err != nil {
		return err.Error() + "\n"
	}
	lines := strings.SplitAfter(string(log), "\n")
	for i, line := range lines {
		if strings.HasPrefix(line, "panic") || strings.HasPrefix(line, "fatal error") {
			return strings.Join(lines[i:min(i+shown, len(lines))], "")
		}
	}
	return strings.Join(lines[max(len(lines)-shown, 0):], "")
}

package cluster

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Unmount stops the node as a user does, with umount. It fails unless a node in
// the foreground then exits with status 0.
func (n *Node) Unmount() error {
	p := n.current()
	if p == nil {
		return n.errStopped()
	}
	if !n.IsMounted() {
		return fmt.Errorf("node %v is not mounted", n)
	}
	// The mount can be busy for a moment: the node itself looks at it just after making it.
	if err := n.Poller.Until(func() error { return n.umount(0) }); err != nil {
		return err
	}
	if err := n.AwaitExit(); err != nil {
		return err
	}
	return p.exitError()
}

// Terminate sends SIGTERM, waits for the node to exit with any status, and takes
// away any mount that it leaves. A node that does not exit is killed, and that is an error.
func (n *Node) Terminate() error {
	if err := n.Signal(unix.SIGTERM); err != nil {
		return err
	}
	return errors.Join(n.awaitExitOf(n.current()), n.Kill())
}

// Kill ends the node with SIGKILL, unless it is stopped, and takes away its mount.
// To leave a dead mount, as a crash does, call Signal and AwaitExit instead.
func (n *Node) Kill() error {
	p := n.current()
	if p == nil {
		return nil
	}
	_ = p.signal(unix.SIGKILL) // it may have exited
	n.setCurrent(nil)
	// The mount is aborted while waiting, and not afterwards: a node that was just
	// then looking at its own mount cannot exit until that request is answered.
	return n.Poller.Until(func() error {
		err := n.checkExited(p)
		if n.IsMounted() {
			err = errors.Join(err, n.umount(unix.MNT_DETACH|unix.MNT_FORCE))
		}
		return err
	})
}

// DumpStacks ends a running or frozen node with SIGQUIT, at which Go adds the
// stacks of all goroutines to its log.
func (n *Node) DumpStacks() error {
	if n.Signal(unix.SIGQUIT) != nil {
		return nil // there is no process to ask
	}
	_ = n.Thaw() // it may have exited
	return n.awaitExitOf(n.current())
}

// AwaitExit waits for the end of a node that has been told to stop. It can then be started again.
func (n *Node) AwaitExit() error {
	if err := n.awaitExitOf(n.current()); err != nil {
		return err
	}
	n.setCurrent(nil)
	return nil
}

func (n *Node) awaitExitOf(p process) error {
	return n.Poller.Until(func() error { return n.checkExited(p) })
}

func (n *Node) checkExited(p process) error {
	if p != nil && !p.hasExited() {
		return fmt.Errorf("node %v is still running", n)
	}
	return nil
}

func (n *Node) umount(flags int) error {
	return os.NewSyscallError("umount", unix.Unmount(n.Mount, flags))
}

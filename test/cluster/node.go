package cluster

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// Node is a blockfs process and its mount, through any number of restarts.
type Node struct {
	Config        // with its defaults filled in
	Mount  string // the mount point

	mu sync.Mutex
	// process is nil until a start, and again once a method has waited for its exit.
	// So it stays set after an exit that nobody asked for, which is then an error.
	process process
}

// NewNode returns a node that has not started.
func NewNode(cfg Config) *Node { return &Node{Config: cfg.withDefaults(), Mount: cfg.mountPoint()} }

func (n *Node) String() string { return n.Name }

// Path returns the path of a name in the node's mount.
func (n *Node) Path(name string) string { return filepath.Join(n.Mount, name) }

func (n *Node) current() process {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.process
}

func (n *Node) setCurrent(p process) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.process = p
}

// Start starts the node, or starts it again, and returns once it is mounted.
func (n *Node) Start() error {
	if err := n.Launch(); err != nil {
		return err
	}
	return n.Await(n.IsMounted)
}

// Launch starts the node's process, unless it has one. It does not wait for the
// mount of a node in the foreground, so that several can start together.
func (n *Node) Launch() (err error) {
	if n.current() != nil {
		return nil
	}
	// Not MkdirAll on the mount point itself, whose stat fails on a dead mount.
	if err := os.MkdirAll(n.Dir, 0o755); err != nil {
		return err
	}
	if err := os.Mkdir(n.Mount, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	var started process
	if n.detaches() {
		started, err = startDaemon(n.Launcher, n.commandLine(), n.Mount)
	} else {
		started, err = startChild(n.commandLine(), n.LogFile)
	}
	if err == nil {
		n.setCurrent(started)
	}
	return err
}

// Await waits for a node that has been launched to become ready, in the caller's
// sense. If the node exits instead, Await fails at once and leaves it stopped.
func (n *Node) Await(ready func() bool) error {
	p := n.current()
	if p == nil {
		return n.errStopped()
	}
	err := n.Poller.Until(func() error {
		if p.hasExited() || ready() {
			return nil
		}
		return fmt.Errorf("node %v is not ready", n)
	})
	if p.hasExited() {
		return errors.Join(fmt.Errorf("node %v has exited:\n%s", n, n.Log().Excerpt()), n.Kill())
	}
	return err
}

// IsMounted reports whether there is a mount on the mount point, alive or dead.
// It reads only the kernel's cached attributes, so it never waits for the node.
func (n *Node) IsMounted() bool {
	var st unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, n.Mount, unix.AT_STATX_DONT_SYNC, 0, &st); err != nil {
		return !errors.Is(err, unix.ENOENT) // any other error is that of a broken mount
	}
	return st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}

// PID returns the id of the node's process, or 0 if the node is stopped.
func (n *Node) PID() int {
	if p := n.current(); p != nil {
		return p.pid()
	}
	return 0
}

func (n *Node) errStopped() error { return fmt.Errorf("node %v is not running", n) }

// Signal sends the node a signal, and fails if it is stopped or has died.
func (n *Node) Signal(signal unix.Signal) error {
	p := n.current()
	if p == nil {
		return n.errStopped()
	}
	if err := p.signal(signal); err != nil {
		return fmt.Errorf("node %v has died: %w", n, err)
	}
	return nil
}

// CheckRunning fails if the node is stopped or has died.
func (n *Node) CheckRunning() error { return n.Signal(0) }

// Freeze sends SIGSTOP, and returns once it has taken effect.
func (n *Node) Freeze() error {
	if err := n.Signal(unix.SIGSTOP); err != nil {
		return err
	}
	return n.Poller.Until(func() error {
		state, err := n.procStatus("State")
		if err == nil && !strings.HasPrefix(state, "T") {
			return fmt.Errorf("node %v is not frozen", n)
		}
		return err
	})
}

// Thaw lets a frozen node go on.
func (n *Node) Thaw() error { return n.Signal(unix.SIGCONT) }

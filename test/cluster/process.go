package cluster

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/test/harness"
)

// process is one run of a node.
type process interface {
	pid() int
	signal(unix.Signal) error
	hasExited() bool
	// exitError is the failure of a process that has exited, if it can be known.
	exitError() error
}

// child is a node in the foreground.
type child struct {
	process *os.Process
	exited  chan struct{}
	err     error // set before exited is closed
}

// startChild starts a command, and adds its standard error to a log file.
func startChild(line []string, logFile string) (*child, error) {
	log, err := os.OpenFile(logFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	fmt.Fprintln(log, startMarker)
	cmd := harness.Command(line...)
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	c := &child{process: cmd.Process, exited: make(chan struct{})}
	go func() {
		c.err = cmd.Wait()
		close(c.exited)
	}()
	return c, nil
}

func (c *child) pid() int { return c.process.Pid }

func (c *child) signal(signal unix.Signal) error { return c.process.Signal(signal) }

func (c *child) hasExited() bool {
	select {
	case <-c.exited:
		return true
	default:
		return false
	}
}

func (c *child) exitError() error { return c.err }

// daemon is the process id of a node that has detached. The first process of
// scripts/isolate reaps it, so its exit status is lost.
type daemon int

// startDaemon runs blockfs mount, which returns once the node is ready, and
// finds the process that it has left.
func startDaemon(launcher *harness.Launcher, line []string, mountPoint string) (daemon, error) {
	if err := launcher.Run(line...); err != nil {
		return 0, err
	}
	found, err := launcher.Output("pgrep", "--oldest", "--full", " mount "+regexp.QuoteMeta(mountPoint)+" ")
	if err != nil {
		return 0, err
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(found)))
	return daemon(pid), err
}

func (d daemon) pid() int { return int(d) }

func (d daemon) signal(signal unix.Signal) error { return unix.Kill(int(d), signal) }

func (d daemon) hasExited() bool { return errors.Is(d.signal(0), unix.ESRCH) }

func (daemon) exitError() error { return nil }

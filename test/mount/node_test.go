//go:build mount

package mount

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/moby/sys/mountinfo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// node is a blockfs process and its mount.
type node struct {
	name       string
	mount      string
	state      string
	log        string
	process    *os.Process
	exited     chan error
	firstFiles []string // open when the cluster had formed
}

// startNode returns once the mount works. The node is stopped when the test ends.
func startNode(t *testing.T, work, name string, flags ...string) *node {
	t.Helper()
	mount := filepath.Join(work, name)
	n := &node{name: name, mount: mount, state: mount + ".state", log: mount + ".log", exited: make(chan error, 1)}
	require.NoError(t, os.Mkdir(mount, 0o755))
	log, err := os.Create(n.log)
	require.NoError(t, err)
	defer log.Close()

	daemon := exec.Command(*daemonPath, "mount", mount, "--foreground", "--name", name, "--host", name,
		"--state-dir", n.state, "--secret-file", filepath.Join(work, "secret"), "--memory", "32MiB")
	daemon.Args = append(daemon.Args, flags...)
	daemon.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	daemon.Stderr = log
	require.NoError(t, daemon.Start())
	n.process = daemon.Process
	go func() { n.exited <- daemon.Wait() }()
	t.Cleanup(func() {
		assert.NoError(t, n.stop(), "node %s", name)
		n.checkLog(t)
	})
	require.NoError(t, eventually(n.mounted))
	return n
}

func (n *node) path(name string) string { return filepath.Join(n.mount, name) }

func (n *node) mounted() error {
	if mounted, err := mountinfo.Mounted(n.mount); err != nil || !mounted {
		return errors.Join(fmt.Errorf("%s is not mounted", n.mount), err)
	}
	return nil
}

// stop unmounts the node, and fails unless it then exits with status 0.
func (n *node) stop() error {
	// The node itself looks at its mount once, just after making it.
	err := eventually(func() error {
		if err := unix.Unmount(n.mount, 0); !errors.Is(err, unix.EINVAL) {
			return os.NewSyscallError("umount", err)
		}
		return nil // it never was mounted
	})
	if err != nil {
		_ = unix.Unmount(n.mount, unix.MNT_DETACH|unix.MNT_FORCE)
	}
	stuck := time.AfterFunc(patience, func() { _ = n.process.Signal(unix.SIGQUIT) }) // logs its stacks
	defer stuck.Stop()
	return errors.Join(err, <-n.exited)
}

var alarming = regexp.MustCompile(`(?m)^.*(DATA RACE|panic|fatal error|ERROR|blockfs: error).*$`)

func (n *node) checkLog(t *testing.T) {
	const shown = 16 << 10
	log := get(t, n.log)
	assert.Empty(t, alarming.FindAllString(log, 5), "in the log of node %s", n.name)
	if t.Failed() && log != "" {
		t.Logf("log of node %s:\n%s", n.name, log[:min(len(log), shown)])
	}
}

// openFiles lists what the node's descriptors refer to.
func (n *node) openFiles() []string {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", n.process.Pid))
	var files []string
	for _, link := range links {
		if file, err := os.Readlink(link); err == nil {
			files = append(files, file)
		}
	}
	return files
}

//go:build mount

package disk

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/faultfs"
)

const (
	founder    = "127.0.0.1:7740"
	bootIDPath = "/proc/sys/kernel/random/boot_id"
)

// machine is two nodes whose state, catalog and copies are on one disk. Node a is
// the master, and has room enough for the kernel to write its drafts. Node b has
// a small budget, so it writes them itself, and evicts.
type machine struct {
	t    *testing.T
	dir  string
	disk *faultfs.Disk
	a, b *node
}

// node is a blockfs process, across its restarts.
type node struct {
	name, mount, state, log string
	flags                   []string
	process                 *os.Process // nil while it is stopped
	exited                  chan error
}

func newMachine(t *testing.T, secret string) *machine {
	m := &machine{t: t, dir: t.TempDir()}
	require.NoError(t, os.Mkdir(m.diskDir(), 0o755))
	m.a = m.newNode("a", secret)
	m.b = m.newNode("b", secret, "--join", founder, "--listen", "127.0.0.1:7741")
	m.b.flags = append(m.b.flags, "--disk", m.b.state+":4MiB")
	t.Cleanup(func() {
		m.powerOff()
		m.a.checkLog(t)
		m.b.checkLog(t)
	})
	return m
}

func (m *machine) diskDir() string { return filepath.Join(m.dir, "disk") }

func (m *machine) newNode(name, secret string, flags ...string) *node {
	mount := filepath.Join(m.dir, name)
	n := &node{name: name, mount: mount, state: filepath.Join(m.diskDir(), name), log: mount + ".log", flags: flags}
	n.flags = append(n.flags, "--name", name, "--host", name, "--state-dir", n.state, "--secret-file", secret, "--memory", "1MiB", "--timeout", "5s")
	require.NoError(m.t, errors.Join(os.Mkdir(mount, 0o755), os.WriteFile(n.log, nil, 0o600)))
	return n
}

// powerOn gives the machine a new boot id, in the test's own mount namespace. By that
// a node tells a power cut, which can tear its open files, from a crash.
func (m *machine) powerOn(image faultfs.Image) {
	bootID := filepath.Join(m.dir, "boot_id")
	require.NoError(m.t, os.WriteFile(bootID, []byte(rand.Text()+"\n"), 0o644))
	require.NoError(m.t, unix.Mount(bootID, bootIDPath, "", unix.MS_BIND, ""))
	var err error
	m.disk, err = faultfs.Mount(m.diskDir(), image)
	require.NoError(m.t, err)
}

func (m *machine) powerOff() {
	assert.NoError(m.t, errors.Join(m.a.kill(), m.b.kill()))
	if m.disk != nil {
		assert.NoError(m.t, errors.Join(m.disk.Unmount(), unix.Unmount(bootIDPath, 0)))
		m.disk = nil
	}
}

// start starts the nodes that are stopped. They start together, since a master
// waits for the nodes that it knows.
func (m *machine) start() error {
	if err := m.a.launch(); err != nil {
		return err
	}
	if err := m.a.await(listening); err != nil {
		return err
	}
	if err := m.b.launch(); err != nil {
		return err
	}
	if err := m.a.await(m.a.mounted); err != nil {
		return errors.Join(err, m.b.kill())
	}
	return m.b.await(m.b.mounted)
}

func listening() bool {
	conn, err := net.Dial("tcp", founder)
	return err == nil && conn.Close() == nil
}

func (n *node) path(name string) string { return filepath.Join(n.mount, name) }

func (n *node) command(args ...string) ([]byte, error) {
	return exec.Command(*daemonPath, append(args, n.mount)...).CombinedOutput()
}

func (n *node) launch() error {
	if n.process != nil {
		return nil
	}
	log, err := os.OpenFile(n.log, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer log.Close()
	fmt.Fprintln(log, "-- start")
	daemon := exec.Command(*daemonPath, append([]string{"mount", n.mount, "--foreground"}, n.flags...)...)
	daemon.Stderr = log
	if err := daemon.Start(); err != nil {
		return err
	}
	exited := make(chan error, 1)
	n.process, n.exited = daemon.Process, exited
	go func() { exited <- daemon.Wait() }()
	return nil
}

// await waits for a condition, unless the node exits.
func (n *node) await(condition func() bool) error {
	err := eventually(func() error {
		if len(n.exited) > 0 || condition() {
			return nil
		}
		return fmt.Errorf("node %s hangs", n.name)
	})
	if len(n.exited) > 0 {
		return errors.Join(fmt.Errorf("node %s has exited", n.name), n.kill())
	}
	return err
}

func (n *node) mounted() bool {
	var st unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, n.mount, unix.AT_STATX_DONT_SYNC, 0, &st) // which asks nothing of the node
	return err != nil || st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}

func (n *node) stop() error {
	if err := n.process.Signal(unix.SIGTERM); err != nil {
		return err
	}
	return errors.Join(eventually(n.hasExited), n.kill())
}

func (n *node) hasExited() error {
	if len(n.exited) == 0 {
		return fmt.Errorf("node %s does not exit", n.name)
	}
	return nil
}

// kill also aborts the mount, for a node that was just then looking at it, and
// would wait for its own answer.
func (n *node) kill() error {
	if n.process == nil {
		return nil
	}
	_ = n.process.Kill() // it may have exited
	n.process = nil
	return eventually(func() error {
		err := n.hasExited()
		if n.mounted() {
			err = errors.Join(err, os.NewSyscallError("umount", unix.Unmount(n.mount, unix.MNT_DETACH|unix.MNT_FORCE)))
		}
		return err
	})
}

var crash = regexp.MustCompile(`(?m)^(panic|fatal error|unexpected fault).*$`)

func (n *node) checkLog(t *testing.T) {
	const shown = 2 << 10
	log, err := os.ReadFile(n.log)
	require.NoError(t, err)
	assert.Empty(t, crash.FindString(string(log)), "node %s crashed", n.name)
	if t.Failed() && bytes.Contains(log, []byte(":")) {
		t.Logf("log of node %s:\n%s", n.name, log[:min(len(log), shown)])
	}
}

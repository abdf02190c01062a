//go:build mount

package disk

import (
	"crypto/rand"
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/test/cluster"
	"github.com/blockfs/blockfs/test/faultfs"
)

const bootIDPath = "/proc/sys/kernel/random/boot_id"

// machine is two nodes whose state, catalog and copies are on one faulty disk. Node a
// is the master, and has enough room for the kernel to write its drafts by passthrough.
// Node b has a small budget, so it writes its drafts itself, and evicts.
type machine struct {
	t    *testing.T
	dir  string
	disk *faultfs.Disk // nil while the power is off
	a, b *cluster.Node
}

func newMachine(t *testing.T, secretFile string) *machine {
	m := &machine{t: t, dir: t.TempDir()}
	require.NoError(t, os.Mkdir(m.diskDir(), 0o755))
	m.a, m.b = m.newNode("a", secretFile), m.newNode("b", secretFile)
	m.b.Join, m.b.Listen = cluster.FounderAddress, "127.0.0.1:7741"
	m.b.Flags = append(m.b.Flags, "--disk", m.b.StateDir+":4MiB")
	t.Cleanup(func() {
		m.powerOff()
		m.checkLog(m.a)
		m.checkLog(m.b)
	})
	return m
}

func (m *machine) diskDir() string { return filepath.Join(m.dir, "disk") }

func (m *machine) newNode(name, secretFile string) *cluster.Node {
	return cluster.NewNode(cluster.Config{
		Program: *program, Name: name, Dir: m.dir, Poller: poller,
		StateDir: filepath.Join(m.diskDir(), name), SecretFile: secretFile,
		Flags: []string{"--memory", "1MiB", "--timeout", "5s"},
	})
}

// powerOn mounts an image as the disk, and gives the machine a new boot id, in the
// test's own mount namespace. A node goes by the boot id to tell a power cut, which
// can tear the files that it had open, from a crash.
func (m *machine) powerOn(image faultfs.Image) {
	bootID := filepath.Join(m.dir, "boot_id")
	require.NoError(m.t, os.WriteFile(bootID, []byte(rand.Text()+"\n"), 0o644))
	require.NoError(m.t, unix.Mount(bootID, bootIDPath, "", unix.MS_BIND, ""))
	var err error
	m.disk, err = faultfs.Mount(m.diskDir(), image)
	require.NoError(m.t, err)
}

func (m *machine) powerOff() {
	assert.NoError(m.t, errors.Join(m.a.Kill(), m.b.Kill()))
	if m.disk != nil {
		assert.NoError(m.t, errors.Join(m.disk.Unmount(), unix.Unmount(bootIDPath, 0)))
		m.disk = nil
	}
}

// start starts the nodes that are stopped. Node b does not wait for a's mount,
// since a master that restarts waits for the nodes that it knows.
func (m *machine) start() error {
	if err := m.a.Launch(); err != nil {
		return err
	}
	if err := m.a.Await(isFounderListening); err != nil {
		return err
	}
	if err := m.b.Launch(); err != nil {
		return err
	}
	if err := m.a.Await(m.a.IsMounted); err != nil {
		return errors.Join(err, m.b.Kill())
	}
	return m.b.Await(m.b.IsMounted)
}

func isFounderListening() bool {
	conn, err := net.Dial("tcp", cluster.FounderAddress)
	return err == nil && conn.Close() == nil
}

// checkLog allows errors, which a failing disk causes, but no crash.
func (m *machine) checkLog(n *cluster.Node) {
	const bytesShown = 2 << 10
	log := n.Log()
	assert.Empty(m.t, log.Crashes(), "node %v crashed", n)
	if m.t.Failed() && !log.IsEmpty() {
		m.t.Logf("log of node %v:\n%s", n, log.Head(bytesShown))
	}
}

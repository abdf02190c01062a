//go:build mount

package mount

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master"
)

const (
	founderAddress = "127.0.0.1:7740"
	levelAttr      = "user.blockfs.level"
	// A node keeps up to 32 idle connections to each of its two peers, and from each.
	spareSockets, spareFiles = 2*2*32 + 10, 10
)

// cluster is three nodes, of which the first is the master.
type cluster []*node

// startCluster starts the nodes. When the test ends they are emptied, checked and stopped.
func startCluster(t *testing.T) cluster {
	t.Helper()
	work := t.TempDir()
	c := cluster{
		startNode(t, work, "a", "--listen", founderAddress),
		startNode(t, work, "b", "--join", founderAddress),
		startNode(t, work, "c", "--join", founderAddress),
	}
	for _, n := range c {
		_, err := os.ReadDir(n.mount) // returns once the node serves
		require.NoError(t, err)
		n.firstFiles = n.openFiles()
	}
	t.Cleanup(func() {
		if t.Failed() {
			return // what a failure leaves behind says nothing new, and takes long to wait for
		}
		require.NoError(t, c.removeAll())
		assert.NoError(t, eventually(c.checkEmpty))
	})
	return c
}

// together runs workers on every node at once, each with a number of its own.
func (c cluster) together(perNode int, work func(n *node, worker int) error) error {
	var workers errgroup.Group
	for worker := range perNode * len(c) {
		workers.Go(func() error { return work(c[worker%len(c)], worker) })
	}
	return workers.Wait()
}

func (c cluster) removeAll() error {
	entries, err := os.ReadDir(c[0].mount)
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(c[0].path(entry.Name())))
	}
	return err
}

func (c cluster) checkEmpty() error {
	for _, n := range c {
		if err := errors.Join(n.checkStatus(len(c)), n.checkNoCopyFiles(), n.checkDescriptors()); err != nil {
			return fmt.Errorf("node %s: %w", n.name, err)
		}
	}
	return nil
}

// checkStatus looks at the node's own figures, since only those are exact.
func (n *node) checkStatus(nodes int) error {
	report := exec.Command(*daemonPath, "status", "--json", n.mount)
	report.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	report.Stderr = os.Stderr
	output, err := report.Output()
	if err != nil {
		return fmt.Errorf("blockfs status: %w", err)
	}
	var status master.Status
	if err := json.Unmarshal(output, &status); err != nil {
		return err
	}
	holds := func(s master.NodeStatus) bool {
		return s.Name == n.name && (s.Used != block.Space{} || s.Copies != 0)
	}
	if len(status.Nodes) != nodes || status.Census != (master.Census{}) || slices.ContainsFunc(status.Nodes, holds) {
		return fmt.Errorf("the status is not that of %d empty nodes: %s", nodes, output)
	}
	return nil
}

func (n *node) checkNoCopyFiles() error {
	files, err := filepath.Glob(filepath.Join(n.state, "blocks", "[0-9a-f][0-9a-f]", "*"))
	if len(files) > 0 {
		return fmt.Errorf("copies are left: %v", files)
	}
	return err
}

var copyFile = regexp.MustCompile(`/[0-9a-f]{2}/[0-9a-f]{16}`)

func countSockets(files []string) int { return strings.Count(strings.Join(files, "\n"), "socket:[") }

func (n *node) checkDescriptors() error {
	files := n.openFiles()
	sockets := countSockets(files) - countSockets(n.firstFiles)
	if sockets > spareSockets || len(files)-len(n.firstFiles)-sockets > spareFiles || slices.ContainsFunc(files, copyFile.MatchString) {
		return fmt.Errorf("descriptors have leaked, from %d to %d: %v", len(n.firstFiles), len(files), files)
	}
	return nil
}

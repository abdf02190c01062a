//go:build mount

package mount

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/test/cluster"
)

// A node may have this many more descriptors at the end of a test than at its start.
// It keeps up to 32 idle connections to each of its two peers, and as many from each.
const spareSockets, spareFiles = 2*2*32 + 10, 10

// testCluster is three nodes, of which the first is the master.
type testCluster []*cluster.Node

// startCluster starts the nodes. When the test ends, it removes every file, checks
// that the nodes have leaked nothing, and stops them.
func startCluster(t *testing.T) testCluster {
	t.Helper()
	dir := t.TempDir()
	c := testCluster{
		startNode(t, cluster.Config{Dir: dir, Name: "a", Listen: cluster.FounderAddress}),
		startNode(t, cluster.Config{Dir: dir, Name: "b", Join: cluster.FounderAddress}),
		startNode(t, cluster.Config{Dir: dir, Name: "c", Join: cluster.FounderAddress}),
	}
	openAtStart := make([][]string, len(c))
	for i, n := range c {
		_, err := os.ReadDir(n.Mount) // returns once the node serves its mount
		require.NoError(t, err)
		openAtStart[i], err = n.OpenFiles()
		require.NoError(t, err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			return // a failure is expected to leave things behind, and waiting for them to go is slow
		}
		require.NoError(t, c.removeAll())
		assert.NoError(t, eventually(func() error { return c.checkEmpty(openAtStart) }))
	})
	return c
}

// startNode returns once the node is mounted. When the test ends, the node must
// exit cleanly at an unmount, and must have logged no error.
func startNode(t *testing.T, cfg cluster.Config) *cluster.Node {
	const logBytesShown = 16 << 10
	t.Helper()
	cfg.Program, cfg.Poller, cfg.Flags = *program, poller, []string{"--memory", "32MiB"}
	n := cluster.NewNode(cfg)
	t.Cleanup(func() {
		if !assert.NoError(t, n.Unmount(), "node %v", n) {
			assert.NoError(t, errors.Join(n.DumpStacks(), n.Kill()))
		}
		log := n.Log()
		assert.Empty(t, log.Errors(), "in the log of node %v", n)
		if t.Failed() && !log.IsEmpty() {
			t.Logf("log of node %v:\n%s", n, log.Head(logBytesShown))
		}
	})
	require.NoError(t, n.Start())
	return n
}

// together runs some workers on every node at once. Each has a number of its own.
func (c testCluster) together(perNode int, work func(n *cluster.Node, worker int) error) error {
	var workers errgroup.Group
	for worker := range perNode * len(c) {
		workers.Go(func() error { return work(c[worker%len(c)], worker) })
	}
	return workers.Wait()
}

func (c testCluster) removeAll() error {
	entries, err := os.ReadDir(c[0].Mount)
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(c[0].Path(entry.Name())))
	}
	return err
}

func (c testCluster) checkEmpty(openAtStart [][]string) error {
	for i, n := range c {
		if err := errors.Join(checkStatus(n, len(c)), checkNoCopyFiles(n), checkDescriptors(n, openAtStart[i])); err != nil {
			return fmt.Errorf("node %v: %w", n, err)
		}
	}
	return nil
}

// checkStatus checks that a node sees all the nodes, no block, and no copy of its own.
func checkStatus(n *cluster.Node, nodes int) error {
	status, err := n.Status()
	if err != nil {
		return err
	}
	own, err := n.OwnStatus(status)
	if err == nil && (len(status.Nodes) != nodes || status.Census != proto.Census{} || own.Used != block.Space{} || own.Copies != 0) {
		return fmt.Errorf("the status is not that of %d empty nodes: %+v", nodes, status)
	}
	return err
}

func checkNoCopyFiles(n *cluster.Node) error {
	if files := cluster.Disk(n.StateDir).Copies(); len(files) > 0 {
		return fmt.Errorf("copies are left: %v", files)
	}
	return nil
}

var copyFile = regexp.MustCompile(`/[0-9a-f]{2}/[0-9a-f]{16}`)

func countSockets(files []string) int { return strings.Count(strings.Join(files, "\n"), "socket:[") }

func checkDescriptors(n *cluster.Node, atStart []string) error {
	files, err := n.OpenFiles()
	sockets := countSockets(files) - countSockets(atStart)
	if sockets > spareSockets || len(files)-len(atStart)-sockets > spareFiles || slices.ContainsFunc(files, copyFile.MatchString) {
		return fmt.Errorf("descriptors have leaked, from %d to %d: %v", len(atStart), len(files), files)
	}
	return err
}

package node_test

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"log/slog"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node"
	"github.com/blockfs/blockfs/store"
)

const (
	chunk = block.ChunkSize
	// large is the size of a block that is fetched as it is read.
	large = 5*chunk + 100
	// patience bounds every wait. Only a failing test takes this long.
	patience = 30 * time.Second
)

// ctx outlasts a test's own context, since clusters are audited in its clean-up.
var ctx = context.Background()

func TestMain(m *testing.M) {
	// These are defaults: the command line is parsed later.
	if err := errors.Join(
		flag.Set("rapid.checks", "8"), flag.Set("rapid.steps", "15"), flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true"),
		flag.Set("test.parallel", "4"),
	); err != nil {
		panic(err)
	}
	// memberlist does not wait for a probe under way, which ends by its timeout.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/hashicorp/memberlist.(*Memberlist).probeNode"))
}

func random(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return data
}

func eventually(t require.TestingT, check func(*assert.CollectT)) {
	require.EventuallyWithT(t, check, patience, 10*time.Millisecond)
}

// cluster is some nodes in this process. The first is the master.
type cluster struct {
	t       *testing.T
	dir     string
	members []*member
}

// member is a node, across its restarts.
type member struct {
	*node.Node // nil while it is stopped
	t          require.TestingT
	cfg        node.Config
}

func newCluster(t *testing.T) *cluster {
	t.Parallel()
	c := &cluster{t: t, dir: t.TempDir()}
	t.Cleanup(func() {
		for _, m := range slices.Backward(c.members) {
			m.stop()
		}
	})
	t.Cleanup(c.audit)
	return c
}

// add starts a node on a host of its own, so that bytes cross the network.
func (c *cluster) add(name string, options ...func(*node.Config)) *member {
	m := &member{t: c.t, cfg: node.Config{
		StateDir: filepath.Join(c.dir, name), SecretFile: filepath.Join(c.dir, "secret"), Listen: "127.0.0.1:0",
		Name: name, Host: name, Memory: 64 << 20, Timeout: patience, Log: slog.New(slog.DiscardHandler),
	}}
	if len(c.members) > 0 {
		m.cfg.Join = []string{c.members[0].Self().Addr}
	}
	for _, option := range options {
		option(&m.cfg)
	}
	m.start()
	c.members = append(c.members, m)
	return m
}

func budget(bytes int64) func(*node.Config) {
	return func(cfg *node.Config) {
		cfg.Memory, cfg.Disks = bytes, []store.Disk{{Dir: cfg.StateDir, Budget: bytes}}
	}
}

func (m *member) start() {
	var err error
	m.Node, err = node.Start(ctx, m.cfg)
	require.NoError(m.t, err)
}

func (m *member) stop() {
	if m.Node != nil {
		require.NoError(m.t, m.Close())
		m.Node = nil
	}
}

// audit removes every block. No copy, charge or file may then be left.
func (c *cluster) audit() {
	if c.t.Failed() {
		return
	}
	entries, err := c.members[0].Files().Names.List(ctx, block.Root)
	require.NoError(c.t, err)
	for _, e := range entries {
		if err := c.members[0].Files().Names.Remove(ctx, e.Key(), false); err != nil {
			require.ErrorIs(c.t, err, block.ErrNotFound)
		}
	}
	for _, m := range c.members {
		if m.Node == nil {
			continue
		}
		eventually(c.t, func(t *assert.CollectT) {
			status := m.status(t)
			require.Zero(t, status.Copies, status.Name)
			require.Zero(t, status.Used, status.Name)
			require.Empty(t, m.files(t))
		})
	}
}

func (m *member) status(t require.TestingT) proto.NodeStatus {
	status, err := m.Commands().Status(ctx)
	require.NoError(t, err)
	i := slices.IndexFunc(status.Nodes, func(n proto.NodeStatus) bool { return n.Name == m.cfg.Name })
	require.GreaterOrEqual(t, i, 0)
	return status.Nodes[i]
}

// files lists the copies and drafts on the node's disk.
func (m *member) files(t require.TestingT) []string {
	files, err := filepath.Glob(filepath.Join(m.cfg.StateDir, "blocks", "*", "*"))
	require.NoError(t, err)
	return files
}

package client_test

import (
	"log/slog"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"

	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/client"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/test/fakestore"
)

// startCluster returns the clients of a real master.
func startCluster(t *testing.T, names ...string) (clients []*client.Client) {
	secret, err := wire.EnsureSecret(filepath.Join(t.TempDir(), "secret"))
	require.NoError(t, err)
	listen := func() *wire.Endpoint {
		endpoint, err := wire.Listen(wire.Config{Listen: "127.0.0.1:0", Secret: secret, Cluster: "cluster"})
		require.NoError(t, err)
		t.Cleanup(func() { endpoint.Close() })
		return endpoint
	}
	cfg := master.Config{Dir: filepath.Join(t.TempDir(), "catalog"), Node: "master", Endpoint: listen(), Log: slog.New(slog.DiscardHandler)}
	require.NoError(t, master.Found(cfg))
	server, err := master.Start(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Close()) })

	for _, name := range names {
		endpoint := listen()
		c, err := client.Connect(t.Context(), client.Config{
			Self: block.Node{ID: block.NodeID(name), Name: name}, Endpoint: endpoint, Store: fakestore.New(), Timeout: time.Minute, Log: cfg.Log,
			Masters: func() []block.Node { return []block.Node{{Addr: cfg.Endpoint.Addr()}} },
			Load:    func() proto.Load { return proto.Load{} },
		})
		require.NoError(t, err)
		t.Cleanup(c.Close)
		clients = append(clients, c)
	}
	return clients
}

func TestAWalkPrefetchesSubdirectoriesAndStillSeesChanges(t *testing.T) {
	clients := startCluster(t, "writer", "walker")
	writer, walker := clients[0], clients[1].Names
	mkdir := func(in block.Ino, name string) block.Ino {
		create := &catalog.Create{At: catalog.Key{Dir: in, Name: name}, Ino: block.Ino(writer.NewID()), Mode: syscall.S_IFDIR}
		_, err := writer.Names.Change(t.Context(), catalog.Op{Create: create})
		require.NoError(t, err)
		return create.Ino
	}
	first, second := mkdir(block.Root, "first"), mkdir(block.Root, "second")
	nested := mkdir(first, "nested")
	walker.BeWalking()
	_, err := walker.List(t.Context(), block.Root)
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		return walker.IsListed(first) && walker.IsListed(second) && walker.IsListed(nested)
	}, 30*time.Second, 5*time.Millisecond)

	mkdir(second, "new")
	listed, err := walker.List(t.Context(), second)
	require.NoError(t, err)
	require.Len(t, listed, 1)
}

func TestADirectoryThatIsGoneIsNotPrefetchedAsEmpty(t *testing.T) {
	walker := startCluster(t, "walker")[0]
	gone := block.Ino(walker.NewID())
	walker.Names.Prefetch(t.Context(), gone, block.Root)
	require.True(t, walker.Names.IsListed(block.Root))
	_, err := walker.Names.List(t.Context(), gone)
	require.ErrorIs(t, err, block.ErrNotFound)
}

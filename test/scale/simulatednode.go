package main

import (
	"context"
	"fmt"
	"log/slog"
	"syscall"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/client"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/test/fakestore"
)

// simulatedNode is a real client of the master, on real connections, with a list of copies in place
// of a store. It has no mount, and does not gossip.
type simulatedNode struct {
	*client.Client
	id       block.NodeID
	endpoint *wire.Endpoint
	store    *fakestore.Store
	home     block.Ino // a directory that no other node writes in, nor in its parent
	created  []catalog.Key
}

func newSimulatedNode(ctx context.Context, number int, cfg wire.Config, masterAddr string) (*simulatedNode, error) {
	endpoint, err := wire.Listen(cfg)
	if err != nil {
		return nil, err
	}
	name := fmt.Sprint("simulated", number)
	n := &simulatedNode{id: block.NodeID(name), endpoint: endpoint, store: fakestore.New()}
	n.Client, err = client.Connect(ctx, client.Config{
		Self: block.Node{ID: n.id, Name: name, Host: name, Addr: endpoint.Addr()}, Endpoint: endpoint, Store: n.store,
		Masters:    func() []block.Node { return []block.Node{{Addr: masterAddr}} },
		AddReplica: func(proto.ReplicaRequest) error { return block.ErrNoSpace },
		Load:       func() proto.Load { return proto.Load{} },
		Timeout:    poller.Timeout, Log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		endpoint.Close()
		return nil, err
	}
	return n, nil
}

func (n *simulatedNode) close() {
	n.Close()
	n.endpoint.Close()
}

func (n *simulatedNode) mkdir(ctx context.Context, at catalog.Key) (block.Ino, error) {
	create := &catalog.Create{At: at, Ino: block.Ino(n.NewID()), Mode: syscall.S_IFDIR | 0o755}
	_, err := n.Names.Change(ctx, catalog.Op{Create: create})
	return create.Ino, err
}

// put makes the same three calls to the master as a real put.
func (n *simulatedNode) put(ctx context.Context, dir block.Ino) error {
	const size = 6000
	file := n.NewID()
	create := &catalog.Create{At: catalog.Key{Dir: dir, Name: fmt.Sprint("shuffle_3_", file, "_0")}, Ino: block.Ino(file), Mode: syscall.S_IFREG | 0o644, FirstPut: true}
	claim := proto.Claim{ID: n.NewID(), File: create.Ino, Version: block.VersionID(n.NewID()), Exclusive: true}
	if _, _, err := n.Claims.Create(ctx, claim, create); err != nil {
		return err
	}
	held := block.Copy{Version: claim.Version, Tiers: block.Disk}
	n.store.Set(held)
	version := block.Version{ID: claim.Version, Level: block.DefaultLevel, Size: size, Sums: block.MakeSums(size)}
	prepare := catalog.Prepare{Ino: claim.File, Pending: catalog.Pending{Version: version}}
	if err := n.Claims.Prepare(ctx, claim, prepare, map[block.NodeID]block.Copy{n.id: held}); err != nil {
		return err
	}
	n.created = append(n.created, create.At)
	return n.Claims.Release(ctx, claim, true)
}

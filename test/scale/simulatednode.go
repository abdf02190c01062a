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
	home     catalog.Key // a directory in the root, which the node has made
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

func (n *simulatedNode) makeHome(ctx context.Context) error {
	n.home = catalog.Key{Dir: block.Root, Name: string(n.id)}
	_, err := n.Names.Change(ctx, catalog.Op{Create: &catalog.Create{At: n.home, Ino: block.Ino(n.NewID()), Mode: syscall.S_IFDIR | 0o755}})
	return err
}

// resolve makes the lookups that the kernel does before it creates a name in a directory of
// the root: it checks the caller's rights in each directory, looks for the name, and checks
// the right to create it.
func (n *simulatedNode) resolve(ctx context.Context, dirName catalog.Key, name string) (at catalog.Key, err error) {
	if _, err := n.Names.Lookup(ctx, catalog.Self(block.Root)); err != nil {
		return at, err
	}
	dir, err := n.Names.Lookup(ctx, dirName)
	if err != nil {
		return at, err
	}
	at = catalog.Key{Dir: dir.Ino, Name: name}
	for _, key := range []catalog.Key{catalog.Self(dir.Ino), at, catalog.Self(dir.Ino)} {
		if _, err := n.Names.Lookup(ctx, key); block.IgnoreNotFound(err) != nil {
			return at, err
		}
	}
	return at, nil
}

// put makes the same calls to the master as a put through a mount.
func (n *simulatedNode) put(ctx context.Context, dir catalog.Key) error {
	const size = 6000
	file := n.NewID()
	at, err := n.resolve(ctx, dir, fmt.Sprint("shuffle_3_", file, "_0"))
	if err != nil {
		return err
	}
	create := &catalog.Create{At: at, Ino: block.Ino(file), Mode: syscall.S_IFREG | 0o644, FirstPut: true}
	claim := proto.Claim{ID: n.NewID(), File: create.Ino, Version: block.VersionID(n.NewID()), Exclusive: true}
	if _, _, send := n.Claims.Defer(ctx, claim, create); send == nil {
		if _, _, err := n.Claims.Create(ctx, claim, create); err != nil {
			return err
		}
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

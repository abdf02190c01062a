package main

import (
	"context"
	"fmt"
	"log/slog"
	"syscall"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/fakestore"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/master/catalog"
)

// phantom is a simulated node: a real client of the master, on real connections,
// with a list in place of a store. It has no mount, and does not gossip.
type phantom struct {
	*master.Client
	id       block.NodeID
	endpoint *wire.Endpoint
	copies   *fakestore.Store
	home     block.Ino // a directory that no other node writes in, or beside
	names    []catalog.Key
}

func newPhantom(ctx context.Context, number int, cfg wire.Config, masterAddr string) (*phantom, error) {
	endpoint, err := wire.Listen(cfg)
	if err != nil {
		return nil, err
	}
	name := fmt.Sprint("phantom", number)
	p := &phantom{id: block.NodeID(name), endpoint: endpoint, copies: fakestore.New()}
	p.Client, err = master.Connect(ctx, master.ClientConfig{
		Self: block.Node{ID: p.id, Name: name, Host: name, Addr: endpoint.Addr()}, Endpoint: endpoint, Holdings: p.copies,
		Masters: func() []block.Node { return []block.Node{{Addr: masterAddr}} },
		Adopt:   func(master.Adoption) error { return block.ErrNoSpace },
		Load:    func() master.Load { return master.Load{} },
		Timeout: patience, Log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		endpoint.Close()
		return nil, err
	}
	return p, nil
}

func (p *phantom) close() {
	p.Close()
	p.endpoint.Close()
}

func (p *phantom) mkdir(ctx context.Context, at catalog.Key) (block.Ino, error) {
	create := &catalog.Create{At: at, Ino: block.Ino(p.NewID()), Mode: syscall.S_IFDIR | 0o755}
	_, err := p.Change(ctx, catalog.Op{Create: create})
	return create.Ino, err
}

// put makes the three calls of a real one.
func (p *phantom) put(ctx context.Context, dir block.Ino) error {
	const size = 6000
	file := p.NewID()
	create := &catalog.Create{At: catalog.Key{Dir: dir, Name: fmt.Sprint("shuffle_3_", file, "_0")}, Ino: block.Ino(file), Mode: syscall.S_IFREG | 0o644, Unborn: true}
	claim := master.Claim{ID: p.NewID(), File: create.Ino, Version: block.VersionID(p.NewID()), Exclusive: true}
	if _, _, err := p.Claim(ctx, claim, create); err != nil {
		return err
	}
	held := block.Copy{Version: claim.Version, Tiers: block.Disk}
	p.copies.Set(held)
	version := block.Version{ID: claim.Version, Level: block.DefaultLevel, Size: size, Sums: block.MakeSums(size)}
	prepare := catalog.Prepare{Ino: claim.File, Pending: catalog.Pending{Version: version}}
	if err := p.Prepare(ctx, claim, prepare, map[block.NodeID]block.Copy{p.id: held}); err != nil {
		return err
	}
	p.names = append(p.names, create.At)
	return p.Release(ctx, claim, true)
}

package peer

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/activity"
	"github.com/blockfs/blockfs/node/internal/storetest"
	"github.com/blockfs/blockfs/node/local"
	"github.com/blockfs/blockfs/store"
)

const chunk = block.ChunkSize

// pair is a Client and a Server on loopback, and the master that they see.
type pair struct {
	t           *testing.T
	client      *Client
	clientStore *store.Store
	server      block.Node
	serverCfg   Config
	store       *store.Store // the server's
	locations   []proto.Location
}

func newPair(t *testing.T) *pair {
	secret := wire.NewSecret()
	config := func(name string) Config {
		endpoint, err := wire.Listen(wire.Config{Listen: "127.0.0.1:0", Secret: secret, Cluster: "test", Log: storetest.Log})
		require.NoError(t, err)
		cfg := Config{
			Self:     block.Node{ID: block.NodeID(name), Name: name, Host: name, Addr: endpoint.Addr()},
			Endpoint: endpoint, Counters: activity.New(), Tasks: task.NewGroup(), Timeout: time.Minute, Log: storetest.Log,
		}
		t.Cleanup(func() {
			cfg.Tasks.Stop()
			cfg.Tasks.Wait()
			require.NoError(t, endpoint.Close())
		})
		return cfg
	}
	p := &pair{t: t, store: storetest.Open(t, 8*chunk), clientStore: storetest.Open(t, 32*chunk)}
	p.serverCfg = config("server")
	p.server, p.client = p.serverCfg.Self, NewClient(config("client"), p, p, p)
	Serve(p.serverCfg, p.store).SetServices(Services{Master: p, Copies: local.New(t.Context(), p.store, p)})
	return p
}

func (p *pair) Report()                                {}
func (p *pair) ReportWithoutOrders()                   {}
func (p *pair) Reclaim(context.Context) error          { return nil }
func (p *pair) ReportEvictions(context.Context) error  { return nil }
func (p *pair) Member(block.NodeID) (block.Node, bool) { return p.server, true }

func (p *pair) Locate(context.Context, block.VersionID) ([]proto.Location, error) {
	return p.locations, nil
}

func (p *pair) Status(context.Context, bool) (proto.Status, error) {
	return proto.Status{Nodes: []proto.NodeStatus{{Node: p.server}}}, nil
}

// put gives the server a copy.
func (p *pair) put(id block.VersionID, role block.Role, data []byte) block.Version {
	v := storetest.Version(id, data)
	storetest.Put(p.t, p.store, v, role, data)
	return v
}

func (p *pair) sentByServer() int64     { return p.serverCfg.Counters.Load(p.store).Sent }
func (p *pair) receivedByServer() int64 { return p.serverCfg.Counters.Load(p.store).Received }

// begin starts a conversation with the server.
func begin[T any](p *pair, stream string, first T) *wire.Conn {
	conn, err := p.client.cfg.Endpoint.Open(p.server.Addr, stream, time.Minute)
	require.NoError(p.t, err)
	p.t.Cleanup(func() { conn.Close() })
	require.NoError(p.t, wire.Send(conn, first))
	return conn
}

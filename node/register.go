package node

import (
	"context"
	"errors"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/master/client"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/command"
	"github.com/blockfs/blockfs/node/files"
	"github.com/blockfs/blockfs/node/local"
	"github.com/blockfs/blockfs/node/peer"
	"github.com/blockfs/blockfs/node/publish"
	"github.com/blockfs/blockfs/node/read"
	"github.com/blockfs/blockfs/node/spark"
	"github.com/blockfs/blockfs/node/upkeep"
	"github.com/blockfs/blockfs/node/write"
)

// register opens the node's session with the master, and builds the parts that need it.
//
// The master names a node as a holder, and gives it repairs, as soon as it has
// registered. So the node takes both kinds of call first, and they wait for those parts.
func (n *Node) register(ctx, displaced context.Context, cfg Config) error {
	n.onClose(func() error { n.tasks.Stop(); return nil })
	server, repairer := peer.Serve(n.peerConfig(), n.store), task.NewPromise[*upkeep.Repairer]()
	if err := n.connect(ctx, displaced, repairer); err != nil {
		return err
	}
	n.buildParts()
	n.onClose(func() error { return n.leaveMaster(displaced) })

	life := n.tasks.Context()
	scrubber := upkeep.NewScrubber(life, n.store, n.master.Copies)
	scrubber.Schedule(n.tasks, cfg.ScrubInterval, n.state, n.log)
	upkeep.Quarantine{Self: n.self.ID, Store: n.store, Master: n.master.Copies, SyncCatalog: n.master.Names.Sync}.Schedule(n.tasks)
	repairer.Set(upkeep.NewRepairer(life, n.store, n.copies, n.reader, cfg.RepairRate))
	server.SetServices(peer.Services{Master: n.master.Copies, Copies: n.copies, Reader: n.reader, Scrubber: scrubber, Retire: n.retire})
	return block.IgnoreNoSpace(n.saveState()) // a node on a full disk must start, so that blocks can be removed
}

func (n *Node) connect(ctx, displaced context.Context, repairer *task.Promise[*upkeep.Repairer]) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(displaced, cancel)()
	addReplica := func(order proto.ReplicaRequest) error {
		if r, ok := repairer.Get(n.tasks.Context()); ok {
			return r.AddReplica(order)
		}
		return block.ErrUnreachable.Errorf("node %s is stopping", n.self.Name)
	}
	record := n.state.Record()
	n.master, err = client.Connect(ctx, client.Config{
		Self: n.self, LastRun: record.LastRun, Known: record.Known, Endpoint: n.endpoint, Masters: n.gossip.Masters,
		Store: n.store, AddReplica: addReplica, Load: n.heartbeatLoad, Timeout: n.timeout, Log: n.log,
	})
	if err != nil && displaced.Err() != nil {
		return errors.New("another run of this node has its place") // Close adds which
	}
	return err
}

// buildParts builds each part from those before it.
func (n *Node) buildParts() {
	n.copies = local.New(n.tasks.Context(), n.store, n.master.Copies)
	n.peers = peer.NewClient(n.peerConfig(), n.master.Copies, n.master.Admin, n.gossip)
	n.reader = read.NewReader(read.Config{
		Self: n.self, Store: n.store, Names: n.master.Names, Locations: n.master.Copies, Peers: n.peers,
		Counters: n.counters, Tasks: n.tasks, Log: n.log,
	})
	n.outputs = spark.NewMapOutputs(n.master.Names, n.reader)
	n.commands = command.NewService(command.Config{
		Self: n.self, Names: n.master.Names, Locations: n.master.Copies, Admin: n.master.Admin, Registered: n.master.Registered,
		Peers: n.peers, Members: n.gossip.Members, Store: n.store, Copies: n.copies, Reader: n.reader, Outputs: n.outputs,
		Counters: n.counters, Tasks: n.tasks, Leave: n.leaveCluster, Stop: n.requestStop,
	})
	n.publisher = &publish.Publisher{
		Self: n.self.ID, Life: n.tasks.Context(), Store: n.store, Room: n.copies, Peers: n.peers, Versions: n.reader, Counters: n.counters, Log: n.log,
		Master: publish.Master{NewID: n.master.NewID, Names: n.master.Names, Claims: n.master.Claims, Locator: n.master.Copies, Locks: n.master.Locks},
	}
	n.drafts = write.NewDrafts(n.publisher, n.tasks, n.timeout)
	n.files = files.NewService(files.Config{
		Master: n.master, Publisher: n.publisher, Drafts: n.drafts, Reader: n.reader, Outputs: n.outputs, Locator: n.commands,
	})
}

func (n *Node) peerConfig() peer.Config {
	return peer.Config{Self: n.self, Endpoint: n.endpoint, Counters: n.counters, Tasks: n.tasks, Timeout: n.timeout, Log: n.log}
}

// heartbeatLoad is the node's load, with any problem of its own master, for status to show.
func (n *Node) heartbeatLoad() proto.Load {
	load := n.counters.Load(n.store)
	if n.ownMaster != nil {
		if err := n.ownMaster.server.Problem(); err != nil {
			load.Problems = append(slices.Clip(load.Problems), "its master is out of service: "+err.Error())
		}
	}
	return load
}

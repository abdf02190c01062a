// Package command carries out what blockfs's commands and the monitor ask of a node:
// reports on the cluster and its blocks, and changes that no system call can express.
//
// A command acts with its caller's rights. Where those matter here, the caller passes a
// function that checks them; all other checks are made before the call, by fs.
//
// The package has no state and no locks.
package command

import (
	"context"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/activity"
	"github.com/blockfs/blockfs/node/local"
	"github.com/blockfs/blockfs/node/read"
	"github.com/blockfs/blockfs/node/spark"
	"github.com/blockfs/blockfs/store"
)

// Names is the master's calls about files.
type Names interface {
	Lookup(ctx context.Context, key catalog.Key) (proto.View, error)
	List(ctx context.Context, dir block.Ino) ([]*catalog.Entry, error)
	ChangeOutsideKernel(ctx context.Context, op catalog.Op) (proto.View, error)
}

// Locations is the master's calls about copies.
type Locations interface {
	LocateAll(ctx context.Context, ids []block.VersionID) (map[block.VersionID][]proto.Location, error)
	Report()
	Reclaim(ctx context.Context) error
}

// Admin is the master's calls about the whole cluster.
type Admin interface {
	Status(ctx context.Context, census bool) (proto.Status, error)
	Overview(ctx context.Context) (proto.Overview, error)
	Search(ctx context.Context, text string) (proto.SearchResult, error)
	Audit(ctx context.Context) (proto.Audit, error)
	RepairNow(ctx context.Context) error
	Drain(ctx context.Context, name string) (proto.DrainProgress, error)
	Forget(ctx context.Context, name string) error
	Backup(ctx context.Context) ([]byte, error)
}

// Peers is the calls that commands make to nodes. See peer.Client.
type Peers interface {
	FindCopies(ctx context.Context, ids []block.VersionID) (map[block.VersionID][]proto.Location, error)
	WarmAll(ctx context.Context, view proto.View) error
	UncacheAll(ctx context.Context, ids []block.VersionID) error
	Scrub(ctx context.Context, node block.Node, progress func(copies int, damaged []string)) error
	Retire(node block.Node) error
}

// Config is the parts of a node that commands work with.
type Config struct {
	Self       block.Node
	Names      Names
	Locations  Locations
	Admin      Admin
	Registered func() bool
	Peers      Peers
	Members    func() []block.Node // those that gossip finds alive
	Store      *store.Store
	Copies     *local.Copies
	Reader     *read.Reader
	Outputs    *spark.MapOutputs
	Counters   *activity.Counters
	Tasks      *task.Group
	// Leave takes this node out of the cluster for good, and Stop then has it stop.
	Leave func() error
	Stop  func()
}

// Service answers commands for one node.
type Service struct{ cfg Config }

// NewService returns the commands of a node that has registered.
func NewService(cfg Config) *Service { return &Service{cfg} }

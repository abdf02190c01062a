package read

import (
	"context"
	"log/slog"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/activity"
	"github.com/blockfs/blockfs/store"
)

// Names is what reading asks the master about files.
type Names interface {
	Lookup(ctx context.Context, key catalog.Key) (proto.View, error)
	AwaitFirstPut(ctx context.Context, file block.Ino) (proto.View, error)
	CheckSynced(ctx context.Context, file block.Ino) (proto.View, error)
	Cached(dir block.Ino) []proto.View
}

// Locations is what reading asks the master about copies.
type Locations interface {
	Locate(ctx context.Context, id block.VersionID) ([]proto.Location, error)
	ReportWithoutOrders()
	JoinSwarm(ctx context.Context, id block.VersionID) (*block.Node, error)
	LeaveSwarm(id block.VersionID)
}

// Config is what a Reader works with.
type Config struct {
	Self      block.Node
	Store     *store.Store
	Names     Names
	Locations Locations
	Peers     Peers
	Counters  *activity.Counters
	Tasks     *task.Group
	Log       *slog.Logger
}

// Reader opens versions for one node.
type Reader struct {
	cfg     *Config
	fetches *fetchTable
	batches *batcher
}

// NewReader returns a Reader with nothing open.
func NewReader(cfg Config) *Reader {
	return &Reader{cfg: &cfg, fetches: newFetchTable(&cfg), batches: &batcher{cfg: &cfg}}
}

// CountHit counts a version that a user has opened, by where it was found.
func (r *Reader) CountHit(v *Version) {
	if size := v.entry.Version.Length(); size > 0 {
		r.cfg.Counters.AddHit(v.bytes.place(), size)
	}
}

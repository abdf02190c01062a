package peer

import (
	"context"
	"log/slog"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/activity"
)

const (
	// stepTimeout is how long a peer gets for each step of a call.
	stepTimeout = 5 * time.Second
	// slowestDiskRate, in bytes a second, adds to that for a step that reads or syncs a copy.
	slowestDiskRate = 20 << 20
)

func timeoutFor(diskBytes int64) time.Duration {
	return stepTimeout + time.Duration(diskBytes/slowestDiskRate)*time.Second
}

// Config is what both ends of the calls work with.
type Config struct {
	Self     block.Node
	Endpoint *wire.Endpoint
	Counters *activity.Counters
	Tasks    *task.Group
	Timeout  time.Duration // the node's own, for a wait that has no better bound
	Log      *slog.Logger
}

// Locator asks the master where a version's copies are.
type Locator interface {
	Locate(ctx context.Context, id block.VersionID) ([]proto.Location, error)
}

// NodeLister asks the master which nodes have a session.
type NodeLister interface {
	Status(ctx context.Context, census bool) (proto.Status, error)
}

// Membership is gossip's view of which nodes are alive.
type Membership interface {
	Member(id block.NodeID) (node block.Node, alive bool)
}

// Client calls other nodes. It is the read.Peers of its node.
type Client struct {
	Membership
	cfg     Config
	locator Locator
	nodes   NodeLister
}

// NewClient returns a Client. Calls that outlast their caller end when cfg.Tasks stops.
func NewClient(cfg Config, locator Locator, nodes NodeLister, members Membership) *Client {
	return &Client{Membership: members, cfg: cfg, locator: locator, nodes: nodes}
}

// Package files is what a mount asks of its node: names, attributes, open files and locks.
// It joins the catalog, as the master's client has it, to this node's drafts (package
// write) and to versions (package read), and chooses between them for each call.
//
// Growth is the only type with state of its own.
package files

import (
	"context"

	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/client"
	"github.com/blockfs/blockfs/node/command"
	"github.com/blockfs/blockfs/node/publish"
	"github.com/blockfs/blockfs/node/read"
	"github.com/blockfs/blockfs/node/spark"
	"github.com/blockfs/blockfs/node/write"
)

// Config is the parts of a node that the package uses.
type Config struct {
	Master    *client.Client
	Reader    *read.Reader
	Publisher *publish.Publisher
	Drafts    *write.Drafts
	Outputs   *spark.MapOutputs
	Locator   Locator
}

// Locator finds the copies of a block.
type Locator interface {
	Locate(ctx context.Context, key catalog.Key, askNodes bool) (command.Located, error)
}

// Service is all the calls, by subject.
type Service struct {
	Names      *Names
	Attributes *Attributes
	Opener     *Opener
	Locks      *Locks
}

// NewService returns the calls for one node.
func NewService(cfg Config) Service {
	levels := &levels{life: cfg.Publisher.Life, catalog: cfg.Master.Names, drafts: cfg.Drafts, log: cfg.Publisher.Log}
	names := &Names{
		newID: cfg.Master.NewID, catalog: cfg.Master.Names, drafts: cfg.Drafts, publisher: cfg.Publisher, outputs: cfg.Outputs, levels: levels,
	}
	locks := &Locks{self: cfg.Publisher.Self, life: cfg.Publisher.Life, master: cfg.Master.Locks, drafts: cfg.Drafts}
	return Service{
		Names: names, Locks: locks,
		Attributes: &Attributes{life: cfg.Publisher.Life, names: names, levels: levels, copies: cfg.Master.Copies, locator: cfg.Locator},
		Opener:     &Opener{names: names, locks: locks, drafts: cfg.Drafts, reader: cfg.Reader, store: cfg.Publisher.Store, copies: cfg.Publisher.Room},
	}
}

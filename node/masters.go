package node

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/statedir"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/journal"
)

const catalogDir = "catalog"

func (s *state) masterConfig(cfg Config, endpoint *wire.Endpoint) master.Config {
	return master.Config{Dir: filepath.Join(cfg.StateDir, catalogDir), Node: s.Node, Endpoint: endpoint, Timeout: cfg.Timeout, Log: cfg.Log}
}

// startMaster starts one if this node is one.
func (n *Node) startMaster(cfg Config) error {
	state := n.state
	if !state.isMaster {
		return nil
	}
	n.witness = &witness{disks: cfg.Disks}
	state.Known = n.witness.latest(state.Known)
	settings := state.masterConfig(cfg, n.endpoint)
	exists, err := statedir.Exists(settings.Dir)
	if err != nil {
		return err
	}
	if !exists && !state.Joined && !state.OtherMasters {
		if state.LastRun != 0 {
			return catalog.ErrOutdated
		}
		if err := master.Found(settings); err != nil {
			return err
		}
	}
	server, err := master.Start(settings)
	if err != nil {
		return err
	}
	n.server = server
	n.onClose(func() error {
		if err := server.Close(); err != nil || state.read().Master {
			return err
		}
		return os.RemoveAll(settings.Dir) // it has been drained, or never voted
	})
	return nil
}

// loadWithCatalog is Load, with the problem of this node's master, for status to show.
func (n *Node) loadWithCatalog() master.Load {
	load := n.Load()
	if n.server != nil {
		if err := n.server.Problem(); err != nil {
			load.Problems = append(slices.Clip(load.Problems), "its master is out of service: "+err.Error())
		}
	}
	return load
}

// Vote returns once a node that is a master counts as one. It comes when nothing
// else can fail, since a second master that stopped would stop the cluster.
func (n *Node) Vote(ctx context.Context) error {
	const poll = 20 * time.Millisecond
	if n.server == nil {
		return nil
	}
	if !n.state.read().Master {
		n.state.edit(func(saved *identity) { saved.Master = true })
		if err := n.state.save(); err != nil {
			return err
		}
	}
	n.server.Volunteer()
	for deadline := time.Now().Add(n.timeout); !n.server.Votes(); time.Sleep(poll) {
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err := n.server.Problem(); errors.Is(err, journal.ErrReplay) {
			return err
		} else if time.Now().After(deadline) {
			return block.ErrUnreachable.Errorf("this master did not catch up with the others in %s: raise --timeout", n.timeout)
		}
	}
	return nil
}

package node

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/statedir"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/journal"
	"github.com/blockfs/blockfs/node/identity"
)

const votePoll = 20 * time.Millisecond

// ownMaster is the master that runs in this node's process, if the node is one.
type ownMaster struct {
	server *master.Server
	cfg    master.Config
	state  *identity.State
	guard  *identity.RollbackGuard
}

// startOwnMaster opens the node's journal. A founder that has none makes the cluster's first.
func startOwnMaster(cfg Config, state *identity.State, endpoint *wire.Endpoint) (*ownMaster, error) {
	var dirs []*statedir.Dir
	for _, disk := range cfg.Disks {
		dirs = append(dirs, disk.BlocksDir())
	}
	record := state.Record()
	m := &ownMaster{cfg: cfg.forMaster(record.Node, endpoint), state: state, guard: identity.NewRollbackGuard(dirs)}
	known := m.guard.Latest(record.Known)
	state.Update(func(r *identity.Record) { r.Known = known })

	exists, err := statedir.Exists(m.cfg.Dir)
	if err != nil {
		return nil, err
	}
	if !exists && !record.Joined && !record.OtherMasters {
		if record.LastRun != 0 {
			return nil, catalog.ErrOutdated // it had the only catalog, which has been lost
		}
		if err := master.Found(m.cfg); err != nil {
			return nil, err
		}
	}
	if m.server, err = master.Start(m.cfg); err != nil {
		return nil, err
	}
	return m, nil
}

// vote records that the node is a master for good, and waits until the leader counts it.
func (m *ownMaster) vote(ctx context.Context) error {
	if !m.state.Record().Master {
		m.state.Update(func(r *identity.Record) { r.Master = true })
		if err := m.state.Save(); err != nil {
			return err
		}
	}
	m.server.Volunteer()
	for deadline := time.Now().Add(m.cfg.Timeout); !m.server.Votes(); time.Sleep(votePoll) {
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err := m.server.Problem(); errors.Is(err, journal.ErrReplay) {
			return err
		} else if time.Now().After(deadline) {
			return block.ErrUnreachable.Errorf("this master did not catch up with the others in %s: raise --timeout", m.cfg.Timeout)
		}
	}
	return nil
}

// close stops the master. It deletes the journal of one that has been drained, or never voted.
func (m *ownMaster) close() error {
	if err := m.server.Close(); err != nil || m.state.Record().Master {
		return err
	}
	return os.RemoveAll(m.cfg.Dir)
}

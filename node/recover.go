package node

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/statedir"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/store"
)

// Backup returns a copy of the catalog, for Recover.
func (n *Node) Backup(ctx context.Context) ([]byte, error) { return n.master.Backup(ctx) }

// Recover makes a stopped node its cluster's only master, with the catalog in a
// backup or, with nil, its own. It returns how many names that has.
func Recover(cfg Config, backup io.Reader) (names int, err error) {
	state, err := openState(cfg)
	if err != nil {
		return 0, err
	}
	defer state.dir.Close()
	recovered, err := state.catalogToRecover(cfg, backup)
	if err != nil {
		return 0, err
	}
	secret, err := wire.LoadSecret(cfg.SecretFile)
	if err != nil {
		return 0, err
	}
	endpoint, err := wire.Listen(wire.Config{Listen: "127.0.0.1:0", Secret: secret, Cluster: state.Cluster})
	if err != nil {
		return 0, err
	}
	defer endpoint.Close()
	known := state.Known
	known.Run = max(known.Run, state.LastRun)
	if err := master.Recover(state.masterConfig(cfg, endpoint), recovered, known, state.seedsAndLastAddr(cfg)); err != nil {
		return 0, err
	}
	state.Master, state.OtherMasters = true, false
	return recovered.Snapshot().Len() - 1, state.save() // the root has no name
}

func (s *state) catalogToRecover(cfg Config, backup io.Reader) (c *catalog.Catalog, err error) {
	settings := s.masterConfig(cfg, nil)
	exists, err := statedir.Exists(settings.Dir)
	if err != nil {
		return nil, err
	}
	if !exists && s.LastRun == 0 {
		s.fresh = true // all that it holds is from a start that failed
	}
	if backup != nil {
		c, err = master.ReadBackup(backup)
	} else if exists {
		c, err = master.ReadJournal(settings)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && (c == nil || c.Cluster() == ""):
		return nil, block.ErrNotFound.Errorf("%s has no catalog: name a master's state directory, or a backup with --from", cfg.StateDir)
	case err != nil:
		return nil, err
	case !s.fresh && c.Cluster() != s.Cluster:
		return nil, block.ErrRefused.Errorf("the backup is of another cluster than %s", cfg.StateDir)
	case !s.fresh:
		return c, nil
	}
	// The state directory was lost. If its disks were not, this is still their node.
	s.Cluster, s.Joined = c.Cluster(), false
	for _, disk := range cfg.Disks {
		owner, err := store.OwnerOf(disk, s.Cluster)
		if err != nil {
			return nil, err
		}
		s.Node = cmp.Or(owner, s.Node)
	}
	s.Name = cmp.Or(cfg.Name, c.Nodes()[s.Node], s.Name)
	return c, nil
}

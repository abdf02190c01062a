package node

import (
	"cmp"
	"errors"
	"io"
	"io/fs"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/statedir"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/identity"
	"github.com/blockfs/blockfs/store"
)

// Recover makes a stopped node its cluster's only master, with the catalog in a backup
// or, with nil, its own. It returns how many names that catalog has.
func Recover(cfg Config, backup io.Reader) (names int, err error) {
	state, err := identity.Open(cfg.forIdentity())
	if err != nil {
		return 0, err
	}
	defer state.Close()
	record := state.Record()
	journal := cfg.forMaster(record.Node, nil)
	hasJournal, err := statedir.Exists(journal.Dir)
	if err != nil {
		return 0, err
	}
	recovered, err := readCatalog(cfg.StateDir, backup, journal, hasJournal)
	if err != nil {
		return 0, err
	}
	// An identity with no journal that has never registered is only what a failed start left.
	if state.IsNew() || !hasJournal && record.LastRun == 0 {
		if record, err = recoverIdentity(cfg, record, recovered); err != nil {
			return 0, err
		}
	} else if recovered.Cluster() != record.Cluster {
		return 0, block.ErrRefused.Errorf("the backup is of another cluster than %s", cfg.StateDir)
	}
	if err := installCatalog(cfg, record, recovered, state.SeedsAndLastAddr()); err != nil {
		return 0, err
	}
	record.Master, record.OtherMasters = true, false
	state.Update(func(r *identity.Record) { *r = record })
	return recovered.Snapshot().Len() - 1, state.Save() // the root has no name
}

// readCatalog reads a backup if there is one, and else the node's own journal.
func readCatalog(stateDir string, backup io.Reader, journal master.Config, hasJournal bool) (c *catalog.Catalog, err error) {
	if backup != nil {
		c, err = master.ReadBackup(backup)
	} else if hasJournal {
		c, err = master.ReadJournal(journal)
	}
	if errors.Is(err, fs.ErrNotExist) || err == nil && (c == nil || c.Cluster() == "") {
		return nil, block.ErrNotFound.Errorf("%s has no catalog: name a master's state directory, or a backup with --from", stateDir)
	}
	return c, err
}

// recoverIdentity is for a state directory that was lost. If its disks were not, this is
// still their node.
func recoverIdentity(cfg Config, record identity.Record, c *catalog.Catalog) (identity.Record, error) {
	record.Cluster, record.Joined = c.Cluster(), false
	for _, disk := range cfg.Disks {
		owner, err := store.OwnerOf(disk, record.Cluster)
		if err != nil {
			return record, err
		}
		record.Node = cmp.Or(owner, record.Node)
	}
	record.Name = cmp.Or(cfg.Name, c.Nodes()[record.Node], record.Name)
	return record, nil
}

// installCatalog writes the node's new journal. It needs an endpoint only to ask the old
// masters whether enough of them are there to carry on without it.
func installCatalog(cfg Config, record identity.Record, c *catalog.Catalog, peers []string) error {
	secret, err := wire.LoadSecret(cfg.SecretFile)
	if err != nil {
		return err
	}
	endpoint, err := wire.Listen(wire.Config{Listen: "127.0.0.1:0", Secret: secret, Cluster: record.Cluster})
	if err != nil {
		return err
	}
	defer endpoint.Close()
	known := record.Known
	known.Run = max(known.Run, record.LastRun)
	return master.Recover(cfg.forMaster(record.Node, endpoint), c, known, peers)
}

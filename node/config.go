package node

import (
	"log/slog"
	"path/filepath"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/node/address"
	"github.com/blockfs/blockfs/node/identity"
	"github.com/blockfs/blockfs/store"
)

// catalogDir is where in its state directory a master keeps its journal.
const catalogDir = "catalog"

// Config describes a node.
type Config struct {
	StateDir      string
	SecretFile    string
	Join          []string
	Listen        string // "" for the default
	Master        bool
	Name          string // "" for the last one, or a new one
	Host, Rack    string
	Memory        int64
	Disks         []store.Disk // none for one in the state directory
	Timeout       time.Duration
	RepairRate    int64         // bytes a second; 0 for the default
	ScrubInterval time.Duration // likewise
	Plaintext     bool
	Log           *slog.Logger
}

// Dirs lists the state directory and the disks.
func (cfg Config) Dirs() []string {
	dirs := []string{cfg.StateDir}
	for _, disk := range cfg.Disks {
		dirs = append(dirs, disk.Dir)
	}
	return dirs
}

func (cfg Config) forIdentity() identity.Options {
	return identity.Options{Dir: cfg.StateDir, Join: cfg.Join, Master: cfg.Master, Name: cfg.Name, Host: cfg.Host, Rack: cfg.Rack}
}

func (cfg Config) forAddress(state *identity.State, secret wire.Secret) address.Config {
	return address.Config{State: state, Secret: secret, Listen: cfg.Listen, Join: cfg.Join, Plaintext: cfg.Plaintext, Timeout: cfg.Timeout, Log: cfg.Log}
}

func (cfg Config) forStore(record identity.Record) store.Config {
	disks := cfg.Disks
	if len(disks) == 0 {
		disks = []store.Disk{{Dir: cfg.StateDir}}
	}
	return store.Config{Cluster: record.Cluster, Node: record.Node, Memory: cfg.Memory, Disks: disks, State: cfg.StateDir, Log: cfg.Log}
}

func (cfg Config) forMaster(self block.NodeID, endpoint *wire.Endpoint) master.Config {
	return master.Config{Dir: filepath.Join(cfg.StateDir, catalogDir), Node: self, Endpoint: endpoint, Timeout: cfg.Timeout, Log: cfg.Log}
}

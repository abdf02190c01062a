// Package journal makes the catalog durable, by applying its operations through
// a Raft log with one voter. It is the only importer of raft.
//
// An applied operation survives the death of the process at once, and a power
// cut after the next Sync.
package journal

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

const (
	// A lone voter has nobody to wait for.
	electionTimeout = 20 * time.Millisecond
	startTimeout    = 30 * time.Second

	snapshotEvery    = 100_000 // operations
	snapshotInterval = 10 * time.Second
	keptSnapshots    = 2
)

// Journal is an open log.
type Journal struct {
	raft *raft.Raft
	log  *logStore
}

// Open replays the log in a directory into an empty catalog.
func Open(dir string, self block.NodeID, into *catalog.Catalog, log *slog.Logger) (*Journal, error) {
	logger := hclog.FromStandardLogger(slog.NewLogLogger(log.Handler(), slog.LevelError), &hclog.LoggerOptions{Name: "raft", Level: hclog.Error})
	logDir := filepath.Join(dir, "log")
	if err := os.MkdirAll(logDir, 0o700); err != nil {
		return nil, err
	}
	store, err := openLog(logDir, logger)
	if err != nil {
		return nil, fmt.Errorf("open the catalog: %w", err)
	}
	j := &Journal{log: store}
	if err := j.start(dir, self, &machine{catalog: into, log: store}, logger); err != nil {
		return nil, errors.Join(fmt.Errorf("open the catalog: %w", err), j.Close())
	}
	return j, nil
}

func (j *Journal) start(dir string, self block.NodeID, fsm *machine, logger hclog.Logger) error {
	cfg := raft.DefaultConfig()
	cfg.LocalID, cfg.Logger = raft.ServerID(self), logger
	cfg.HeartbeatTimeout, cfg.ElectionTimeout = electionTimeout, electionTimeout
	cfg.LeaderLeaseTimeout = electionTimeout
	cfg.SnapshotThreshold, cfg.SnapshotInterval = snapshotEvery, snapshotInterval
	cfg.BatchApplyCh = true

	snapshots, err := raft.NewFileSnapshotStoreWithLogger(dir, keptSnapshots, logger)
	if err != nil {
		return err
	}
	recent, err := raft.NewLogCache(cfg.MaxAppendEntries, j.log)
	if err != nil {
		return err
	}
	addr, transport := raft.NewInmemTransport(raft.ServerAddress(self))
	voters := raft.Configuration{Servers: []raft.Server{{ID: cfg.LocalID, Address: addr}}}
	if err := raft.BootstrapCluster(cfg, recent, j.log, snapshots, transport, voters); err != nil && !errors.Is(err, raft.ErrCantBootstrap) {
		return err
	}
	if err := j.Sync(); err != nil {
		return err
	}
	if j.raft, err = raft.NewRaft(cfg, fsm, recent, j.log, snapshots, transport); err != nil {
		return err
	}
	if !slices.Contains(j.raft.GetConfiguration().Configuration().Servers, voters.Servers[0]) {
		return block.ErrRefused.Errorf("%s belongs to another cluster", dir)
	}
	select {
	case <-j.raft.LeaderCh():
	case <-time.After(startTimeout):
		return errors.New("its log cannot be written")
	}
	if err := j.raft.Barrier(0).Error(); err != nil {
		return err
	}
	return fsm.unreadable
}

// Apply logs an operation and applies it to the catalog.
func (j *Journal) Apply(op *catalog.Op) catalog.Result {
	record, err := encode(op)
	if err != nil {
		return catalog.Result{Err: err}
	}
	future := j.raft.Apply(record, 0)
	switch err := future.Error(); {
	case errors.Is(err, raft.ErrNotLeader), errors.Is(err, raft.ErrLeadershipLost), errors.Is(err, raft.ErrRaftShutdown):
		return catalog.Result{Err: block.ErrUnreachable.Errorf("the catalog is not being served: %v", err)}
	case err != nil:
		return catalog.Result{Err: fmt.Errorf("write the catalog: %w", err)}
	}
	return future.Response().(catalog.Result)
}

// Sync makes every operation applied so far survive a power cut.
func (j *Journal) Sync() error { return j.log.files.sync() }

// Close syncs and closes the log.
func (j *Journal) Close() error {
	var err error
	if j.raft != nil {
		err = j.raft.Shutdown().Error()
	}
	return errors.Join(err, j.Sync(), j.log.Close())
}

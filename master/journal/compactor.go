package journal

import (
	"context"
	"log/slog"
	"time"

	"github.com/blockfs/blockfs/master/journal/wal"
)

const (
	// A snapshot is taken after snapshotEvery records, or once the log exceeds the last
	// snapshot by maxLogExcess bytes. That bounds what a restart replays, and the journal's
	// size by the catalog's.
	snapshotEvery = 100_000
	maxLogExcess  = 24 << 20
	// snapshotInterval is how often that is checked, and snapshotRetry the pause after a
	// failure: on a full disk each attempt takes what room there is.
	snapshotInterval, snapshotRetry = time.Second, 10 * time.Second
)

// compactor keeps the log short, and its spare segments stocked.
type compactor struct {
	storage   *storage
	machine   *stateMachine
	consensus *consensus
	log       *slog.Logger
	every     uint64 // records between snapshots
}

func newCompactor(s *storage, m *stateMachine, c *consensus, log *slog.Logger) *compactor {
	return &compactor{storage: s, machine: m, consensus: c, log: log, every: snapshotEvery}
}

func (c *compactor) run(ctx context.Context) {
	var failed time.Time
	for ticks := time.Tick(snapshotInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		c.storage.log.Refill()
		if time.Since(failed) < snapshotRetry || !c.isDue() {
			continue
		}
		if err := c.compact(); err != nil && ctx.Err() == nil {
			c.log.Warn("cannot take a snapshot of the catalog", "error", err)
			failed = time.Now()
		}
	}
}

func (c *compactor) isDue() bool {
	applied := c.machine.appliedIndex()
	latest := c.storage.log.Snapshot()
	return applied > latest.Index && (applied >= latest.Index+c.every || c.storage.log.Size() > latest.Size+maxLogExcess)
}

// compact takes a snapshot, and drops the segments that it covers.
func (c *compactor) compact() error {
	state := c.machine.capture()
	// The snapshot must not have entries that the log could still lose. This also keeps a broken
	// journal from taking a snapshot.
	if err := c.storage.sync(); err != nil {
		return err
	}
	if c.consensus.awaitDurable(state.Index, durableTimeout) != nil {
		return nil // there is no majority now, and the next check tries again
	}
	staged, err := wal.Stage(c.storage.dir, state.describe(), state.catalog.Encode)
	if err != nil {
		return err
	}
	return c.storage.log.Compact(staged)
}

package journal

import (
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// A snapshot is taken after snapshotEvery records, or once the log's files exceed
	// the last snapshot by maxLogExcess bytes. That bounds what a restart replays, and
	// the journal's size by the catalog's.
	snapshotEvery = 100_000
	maxLogExcess  = 6 * segmentSize
	// snapshotInterval is how often that is checked, and snapshotRetry the pause after a
	// failure: on a full disk each attempt takes what room there is.
	snapshotInterval, snapshotRetry = time.Second, 10 * time.Second
	// The log keeps its last records after a snapshot, for a follower that is a little
	// behind: at most this many, in at most this many bytes and half a snapshot's.
	maxTrailingRecords, maxTrailingBytes = 10_240, segmentSize
)

// keepCompact takes a snapshot whenever one is due, and keeps the spare segments
// stocked. Raft's own schedule will not do: it counts only records, and subtracts the
// last snapshot's index from the log's, which wraps around while the log is empty, as
// it is after a snapshot has been installed.
func (j *Journal) keepCompact(every uint64, log *slog.Logger) {
	var covered uint64 // at least, since the leader may have sent a snapshot
	var failed time.Time
	for life, ticks := j.transport.life, time.Tick(snapshotInterval); ; {
		select {
		case <-life.Done():
			return
		case <-ticks:
		}
		j.log.spares.refill()
		applied := j.raft.AppliedIndex()
		if time.Since(failed) < snapshotRetry || applied <= covered || applied < covered+every && !j.log.grown.Swap(false) {
			continue
		}
		latest, err := j.latestSnapshot()
		if covered = latest.Index; err == nil && applied > covered && (applied >= covered+every || j.log.size() > latest.Size+maxLogExcess) {
			err = j.compact(maxTrailingBytes + latest.Size/2)
		}
		if err != nil && life.Err() == nil {
			log.Warn("cannot take a snapshot of the catalog", "error", err)
			failed = time.Now()
			j.log.grown.Store(true)
		}
	}
}

// compact takes a snapshot, and drops the records before it but for some bytes of them.
func (j *Journal) compact(trailingBytes int64) error {
	cfg := j.raft.ReloadableConfig()
	cfg.TrailingLogs = j.log.countLast(trailingBytes)
	if err := j.raft.ReloadConfig(cfg); err != nil {
		return err
	}
	err := j.raft.Snapshot().Error()
	j.log.grown.Store(true) // records that came meanwhile may have kept it large
	if errors.Is(err, raft.ErrNothingNewToSnapshot) {
		return nil
	}
	return err
}

// size returns the bytes in the log's files, as far as they can be listed.
func (l *logStore) size() (size int64) {
	entries, _ := os.ReadDir(l.dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			size += info.Size()
		}
	}
	return size
}

// countLast returns how many of the last records fit in some bytes. It is at least
// 1, since Raft cannot tell where an empty log ends.
func (l *logStore) countLast(bytes int64) (count uint64) {
	last, _ := l.LastIndex() // it fails only once closed
	for count = 1; count < min(last, maxTrailingRecords); count++ {
		var record raft.Log
		if l.WAL.GetLog(last-count, &record) != nil {
			break
		}
		if bytes -= int64(len(record.Data)); bytes < 0 {
			break
		}
	}
	return count
}

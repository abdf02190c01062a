// Package journal makes the catalog durable, and the same on every master, by
// applying its operations through a Raft log. It is the only importer of raft.
//
// An applied operation survives the death of any process at once. With several
// masters it survives a power cut too; with one, after the next Sync.
//
// A journal whose disk fails is broken: from then on it stores nothing and says
// nothing to other masters, as if it had crashed. Close it, and open it again.
// One whose disk hangs falls silent until the disk answers: see DiskHangs.
//
// Lock order: Term.reconfiguring, Journal.applying, ahead.flushing, ahead.mu, then
// either the catalog's own, or files.syncing and files.mu.
package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/catalog"
)

const (
	// electionTimeout is the silence after which followers replace their leader.
	electionTimeout = 400 * time.Millisecond
	// commitTimeout is how far the followers' catalogs trail an idle leader's.
	commitTimeout = 250 * time.Millisecond
	// never is as long as a timeout of Raft's can be, since Raft may double it.
	never = math.MaxInt64 / 2

	defaultTimeout = time.Minute
)

// Config says where a journal is kept, and how it reaches the other masters'.
type Config struct {
	Dir      string
	Node     block.NodeID
	Endpoint *wire.Endpoint
	Locate   func(block.NodeID) (addr string, found bool)
	Timeout  time.Duration // for each wait on the disk or on the other masters; 0 for defaultTimeout
	Log      *slog.Logger
}

// Journal is one master's log, and the catalog that it makes.
type Journal struct {
	*storage
	raft      *raft.Raft
	transport *transport
	catalog   *catalog.Catalog
	ahead     *ahead
	timeout   time.Duration
	// applying is shared by operations, and held exclusively to change log.alone.
	applying   sync.RWMutex
	compacting sync.WaitGroup

	mu               sync.Mutex
	leader, previous ID // the last two leaders that it has known
}

// Open starts the journal in a directory. An empty one waits for a leader to add it.
func Open(cfg Config) (*Journal, error) {
	stored, err := openStorage(cfg.Dir, cfg.Node)
	if err != nil {
		return nil, fmt.Errorf("open the catalog: %w", err)
	}
	j := &Journal{storage: stored, catalog: catalog.New(), transport: newTransport(stored.log.files, cfg, stored.id), timeout: max(cmp.Or(cfg.Timeout, defaultTimeout), minTimeout)}
	if j.ahead, err = openAhead(cfg.Dir, j.catalog, j.log); err == nil {
		err = j.start(cfg.Log)
	}
	if err != nil {
		return nil, fmt.Errorf("open the catalog: %w", errors.Join(err, j.Close()))
	}
	return j, nil
}

func (j *Journal) start(log *slog.Logger) error {
	cfg := raft.DefaultConfig()
	cfg.LocalID, cfg.Logger = raft.ServerID(j.id), unheard
	cfg.HeartbeatTimeout, cfg.ElectionTimeout, cfg.LeaderLeaseTimeout = electionTimeout, electionTimeout, electionTimeout
	cfg.CommitTimeout, cfg.BatchApplyCh, cfg.ShutdownOnRemove = commitTimeout, true, false
	cfg.SnapshotInterval = never // see keepCompact
	recent, err := raft.NewLogCache(cfg.MaxAppendEntries, j.log)
	if err != nil {
		return err
	}
	if j.raft, err = raft.NewRaft(cfg, &machine{j.catalog, j.log, j.Sync}, recent, j.log, j.snapshots, j.transport); err != nil {
		return err
	}
	j.transport.raft.Store(j.raft)
	j.compacting.Go(func() { j.keepCompact(snapshotEvery, log) })
	j.raft.RegisterObserver(raft.NewObserver(nil, false, j.observe))
	if members := j.Members(); len(members) == 1 && members[0].ID == j.id {
		j.transport.electSelf()
	}
	return j.Err()
}

func (j *Journal) observe(o *raft.Observation) (wanted bool) {
	if news, ok := o.Data.(raft.LeaderObservation); ok && news.LeaderID != "" {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.leader, j.previous = ID(news.LeaderID), j.leader
	}
	return false
}

// ID returns the journal's name among the masters.
func (j *Journal) ID() ID { return j.id }

// Catalog returns the catalog, which is sure to be current only during a Term.
func (j *Journal) Catalog() *catalog.Catalog { return j.catalog }

// Length returns the number of the last record in the log.
func (j *Journal) Length() uint64 { return j.raft.LastIndex() }

// Leadership signals when this journal starts or stops leading.
func (j *Journal) Leadership() <-chan bool { return j.raft.LeaderCh() }

// Broken is closed when the journal breaks.
func (j *Journal) Broken() <-chan struct{} { return j.log.intact.Done() }

// Err returns why the journal broke, or nil.
func (j *Journal) Err() error { return context.Cause(j.log.intact) }

// Sync makes every operation applied so far survive a power cut.
func (j *Journal) Sync() error { return j.await(j.sync) }

func (j *Journal) sync() error {
	if err := j.ahead.flush(j.raft); err != nil {
		return err
	}
	return j.log.sync()
}

// Interrupt ends every wait on the journal, and its calls to other masters. Only
// Close can follow.
func (j *Journal) Interrupt() { _ = j.transport.Close() } // which never fails

// Close syncs and closes the log. It is the one call that waits for a hung disk.
func (j *Journal) Close() error {
	err := j.transport.Close()
	j.applying.Lock() // operations must end first: Raft never answers those that its shutdown cuts off
	defer j.applying.Unlock()
	if j.raft != nil {
		_ = j.ahead.flush(j.raft) // if this fails, the next start replays the file
		err = errors.Join(err, j.raft.Shutdown().Error())
		j.compacting.Wait()
	}
	return errors.Join(err, j.ahead.file.Close(), j.log.Close())
}

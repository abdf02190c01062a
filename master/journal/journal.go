package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/journal/wal"
)

const (
	defaultTimeout = time.Minute
	// minTimeout keeps a short Config.Timeout from ending terms on a disk that is only busy.
	minTimeout = 2 * time.Second
)

var errClosed = errors.New("the journal has been closed")

// Config says where a journal is kept, and how it reaches the other masters'.
type Config struct {
	Dir      string
	Node     block.NodeID
	Endpoint *wire.Endpoint
	Locate   func(block.NodeID) (addr string, found bool)
	Timeout  time.Duration // for each wait on the disk or on the other masters; 0 for defaultTimeout
	Log      *slog.Logger
	// LengthBefore is the Length of the journal that this process last had open there, if any.
	LengthBefore uint64
}

// Journal is one master's log, and the catalog that it makes.
type Journal struct {
	id      ID
	timeout time.Duration
	health  *health

	storage   *storage
	machine   *stateMachine
	consensus *consensus
	writer    *writer
	applier   *applier
	syncer    *syncer
	sender    *sender
	workers   *task.Group
}

// Open starts the journal in a directory. An empty one waits for a leader to add it. A
// journal with a record that cannot be replayed opens, and is broken: see ErrReplay.
func Open(cfg Config) (j *Journal, err error) {
	if err = prepareDir(cfg.Dir, cfg.Node); err == nil {
		j, err = open(cfg, wal.Path(cfg.Dir), currentBoot())
	}
	if errors.Is(err, block.ErrCorrupt) {
		err = fmt.Errorf("%w (if there are other masters, delete %s and mount again; or else see blockfs recover --help)", err, cfg.Dir)
	}
	if err != nil {
		return nil, fmt.Errorf("open the catalog: %w", err)
	}
	return j, nil
}

func open(cfg Config, dir wal.Dir, boot uint64) (*Journal, error) {
	j := &Journal{timeout: max(cmp.Or(cfg.Timeout, defaultTimeout), minTimeout), health: newHealth(), workers: task.NewGroup()}
	stored, contents, err := openStorage(dir, cfg.Node, j.health)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", cfg.Dir, err)
	}
	j.id, j.storage = ID(contents.Owner), stored
	if err := j.load(contents, boot, cfg.LengthBefore); err != nil {
		j.health.stop()
		return nil, errors.Join(fmt.Errorf("%s: %w", cfg.Dir, err), stored.log.Close())
	}
	j.connect(cfg)
	r := &receiver{j.health, dir, j.consensus, j.writer, j.syncer, j.workers}
	cfg.Endpoint.HandleStream(callsName(j.id), r.answer)
	cfg.Endpoint.HandleConn(appendsName(j.id), r.acceptStream)
	j.workers.Go(j.tick)
	j.workers.Go(func() { newCompactor(stored, j.machine, j.consensus, cfg.Log).run(j.health.running) })
	j.consensus.start()
	return j, nil
}

// load rebuilds the catalog and Raft's state from the log's contents.
func (j *Journal) load(contents wal.Contents, boot, lengthBefore uint64) (err error) {
	if j.machine, err = loadStateMachine(j.storage.dir, contents); err != nil {
		return err
	}
	if err := j.machine.replay(contents.Entries, contents.State.Commit); err != nil {
		j.health.fail(err)
	}
	applied := j.machine.capture()
	if j.consensus, err = newConsensus(j.id, contents, applied.Index, applied.members, j.health); err != nil {
		return err
	}
	j.consensus.boot, j.consensus.guard = boot, newGuard(contents, boot, lengthBefore)
	if contents.Last().Index < lengthBefore {
		// Only this process knows of the loss. If the disk failed again before the guard was
		// recorded, the next lengthBefore would no longer show it.
		return j.storage.log.SetMark(j.consensus.guard.mark(boot))
	}
	return nil
}

// connect makes the parts that do Raft's work.
func (j *Journal) connect(cfg Config) {
	j.syncer = newSyncer(j.storage, j.consensus)
	j.applier = newApplier(j.storage, j.machine, j.consensus)
	j.writer = newWriter(j.storage, j.machine, j.consensus, j.applier)
	j.sender = newSender(cfg, j.health, j.consensus, j.machine, j.writer, j.applier)
	j.consensus.connect(outputs{
		write: j.writer.add, apply: j.applier.queue.push, sync: j.syncer.queue.push,
		send: j.sender.send, askToSync: j.sender.askToSync,
	})
}

// tick drives Raft's clock. It sleeps a whole interval each time, where a time.Ticker would
// make up for a delay, so that a count of ticks never overstates the time that has passed.
func (j *Journal) tick() {
	for timer := time.NewTimer(tickInterval); ; timer.Reset(tickInterval) {
		select {
		case <-timer.C:
			j.writer.queue.wake() // for a deferred write that no follower has answered
			j.consensus.tick(j.storage.log.Snapshot().Size)
		case <-j.health.running.Done():
			return
		}
	}
}

// ID returns the journal's name among the masters.
func (j *Journal) ID() ID { return j.id }

// Catalog returns the catalog, which is sure to be current only during a Term.
func (j *Journal) Catalog() *catalog.Catalog { return j.machine.catalog }

// Length returns the number of the last record in the log.
func (j *Journal) Length() uint64 { return j.consensus.lastIndex() }

// Leadership signals when this journal starts or stops leading.
func (j *Journal) Leadership() <-chan struct{} { return j.consensus.leadership }

// Broken is closed when the journal breaks.
func (j *Journal) Broken() <-chan struct{} { return j.health.intact.Done() }

// Err returns why the journal broke, or nil.
func (j *Journal) Err() error { return context.Cause(j.health.intact) }

// DiskHangs reports whether the journal has been waiting for its disk for too long.
// Meanwhile it neither calls the other masters nor answers them, so that they elect a
// leader among themselves.
func (j *Journal) DiskHangs() bool { return j.health.disk.isHung() }

// Interrupt ends every wait on the journal, and its calls to other masters. Only Close can
// follow.
func (j *Journal) Interrupt() { j.health.stop() }

// Close syncs and closes the log. It is the one call that waits for a hung disk.
func (j *Journal) Close() error {
	j.health.stop()
	j.workers.Stop()
	j.sender.close()
	j.writer.queue.close()
	j.applier.queue.close()
	j.syncer.queue.close()
	j.workers.Wait()
	return j.closeLog()
}

func (j *Journal) closeLog() error {
	_ = j.storage.log.SetMark(j.consensus.closingMark()) // without it, a reboot only raises the guard
	return j.storage.log.Close()
}

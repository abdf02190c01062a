package journal

import (
	"fmt"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/blockfs/blockfs/master/journal/wal"
)

// write is a change that Raft wants made to the log.
type write struct {
	snapshot *wal.Staged // if set, it replaces the log before the entries are appended
	state    raftpb.HardState
	mark     wal.Mark
	entries  []raftpb.Entry
	// deferred says that it can wait for a follower's reply, without which it commits nothing. The
	// goroutine that reads the reply then writes it, and none has to be woken.
	deferred bool
	sync     bool // it counts only once it is synced

	responses []raftpb.Message // for this master's own Raft, once the write counts
	done      chan struct{}    // closed then, if replies to another master wait for that
}

// writer makes Raft's changes to the log, in order, with at most one sync for each batch.
type writer struct {
	queue     *queue[write]
	storage   *storage
	machine   *stateMachine
	consensus *consensus
	applier   *applier
}

func newWriter(s *storage, m *stateMachine, c *consensus, a *applier) *writer {
	w := &writer{storage: s, machine: m, consensus: c, applier: a}
	w.queue = newQueue(w.process)
	return w
}

// add never blocks.
func (w *writer) add(change write) {
	if change.deferred {
		w.queue.hold(change)
	} else {
		w.queue.push(change)
	}
}

// process returns early only if the journal has broken, which ends all waits for the batch.
func (w *writer) process(batch []write) {
	if w.storeAll(batch) != nil {
		return
	}
	if w.consensus.view().leading == 0 {
		w.consensus.written(batch)
	} else { // a caller waits for the entries to be applied
		w.applier.queue.processAfter(func() { w.consensus.written(batch) })
	}
}

func (w *writer) storeAll(batch []write) error {
	sync := false
	for i := range batch {
		if err := w.store(&batch[i]); err != nil {
			return err
		}
		sync = sync || batch[i].sync
	}
	if sync {
		return w.storage.sync()
	}
	return nil
}

func (w *writer) store(change *write) error {
	if change.snapshot != nil {
		if err := w.install(change.snapshot); err != nil {
			return err
		}
	}
	return w.storage.attempt(func() error {
		if err := w.storage.log.SetMark(change.mark); err != nil {
			return err
		}
		return w.storage.log.Append(change.state, change.entries)
	})
}

// install replaces the log and the catalog with the leader's snapshot.
func (w *writer) install(staged *wal.Staged) error {
	if err := w.storage.attempt(func() error { return w.storage.log.Install(staged) }); err != nil {
		return err
	}
	err := w.machine.restore(w.storage.dir, staged.Snapshot)
	if err != nil {
		w.storage.health.fail(fmt.Errorf("read a snapshot: %w", err))
	}
	return err
}

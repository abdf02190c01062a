package journal

import (
	"go.etcd.io/raft/v3/raftpb"

	"github.com/blockfs/blockfs/master/catalog"
)

// committed is some entries that Raft wants applied.
type committed struct {
	entries   []raftpb.Entry
	proposals []*proposal      // those of the entries that callers here wait for, in order
	responses []raftpb.Message // for Raft, once the entries are applied
}

// applier applies committed entries to the state machine, in order.
type applier struct {
	queue     *queue[committed]
	storage   *storage
	machine   *stateMachine
	consensus *consensus
}

func newApplier(s *storage, m *stateMachine, c *consensus) *applier {
	a := &applier{storage: s, machine: m, consensus: c}
	a.queue = newQueue(a.process)
	return a
}

func (a *applier) process(batch []committed) {
	for _, work := range batch {
		if a.storage.health.stopped() != nil {
			return // which has ended all waits
		}
		if err := a.applyAll(work); err != nil {
			a.storage.health.fail(err)
			return
		}
		// Raft hears first, or it would refuse a change of membership that followed at once.
		a.consensus.applied(work.responses)
		for _, p := range work.proposals {
			p.finish(p.result)
		}
	}
}

// applyAll leaves each entry's result in its proposal.
func (a *applier) applyAll(work committed) error {
	waiting := work.proposals
	for i := range work.entries {
		entry := &work.entries[i]
		var result catalog.Result
		into, decoded := &result, (*catalog.Txn)(nil)
		if len(waiting) > 0 && waiting[0].index == entry.Index {
			into, decoded, waiting = &waiting[0].result, waiting[0].txn, waiting[1:]
		}
		var err error
		if *into, err = a.machine.apply(entry, decoded); err != nil {
			return err
		}
		if entry.Type == raftpb.EntryConfChange {
			if err := a.switchMembers(entry); err != nil {
				return err
			}
		}
	}
	return nil
}

// switchMembers puts a change of membership into effect. It first syncs the log, with the
// change marked as committed. So after a restart this master does not wait for a member that has
// left.
func (a *applier) switchMembers(entry *raftpb.Entry) error {
	change, err := decodeMembershipEntry(entry.Data)
	if err != nil {
		return err
	}
	if err := a.storage.commitDurably(entry.Index); err != nil {
		return err
	}
	a.consensus.switchMembers(entry.Index, change.Members)
	return nil
}

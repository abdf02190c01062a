package journal

import (
	"errors"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/journal/wal"
)

const (
	// syncDelay is the longest that one of several masters leaves an entry unsynced.
	syncDelay = 200 * time.Millisecond
	// durableTimeout is how long a snapshot waits for its entries to become durable.
	durableTimeout = 2 * maxDiskCall
)

var errUndone = errors.New("this master's latest changes were never synced on a majority, so it goes back to those that were")

// durability is how much of the log a majority has synced.
type durability struct {
	index  uint64              // of the last entry that is known to be durable
	synced map[ID]wal.Position // how far each member, this one included, has said it has synced
	waits  []*proposal         // for the entries at their indexes
	// unsyncedFor is about how long this master has had unsynced entries.
	unsyncedFor time.Duration
}

// advance takes the voters' syncs in a leader's term into account.
func (d *durability) advance(group members, term, commit uint64) {
	indexes := make([]uint64, 0, typicalVoters)
	for _, m := range group {
		if at := d.synced[m.ID]; m.Voter && at.Term == term {
			indexes = append(indexes, at.Index)
		}
	}
	if spare := len(indexes) - majorityOf(group.voters()); spare >= 0 {
		slices.Sort(indexes)
		d.reach(min(indexes[spare], commit))
	}
}

// reach records that an entry is durable.
func (d *durability) reach(index uint64) {
	d.index = max(d.index, index)
	d.waits = slices.DeleteFunc(d.waits, func(p *proposal) bool {
		if p.index <= d.index {
			p.finish(catalog.Result{})
		}
		return p.index <= d.index
	})
}

func (c *consensus) awaitDurable(index uint64, timeout time.Duration) error {
	return c.await(c.whenDurable(index), timeout).Err
}

// whenDurable returns a wait for an entry that this master has applied to be durable. A leader has
// it synced at once. On any other master the wait fails, unless the entry is durable already.
func (c *consensus) whenDurable(index uint64) *proposal {
	p := newProposal()
	p.index = index
	c.handle(func() {
		switch {
		case index < c.restored: // a leader's snapshot has replaced it, perhaps with another
			p.fail(errNotServed(errNotLeader))
		case index <= c.durable.index:
			p.finish(catalog.Result{})
		case c.role != raft.StateLeader:
			p.fail(errNotServed(errNotLeader))
		default:
			c.durable.waits = append(c.durable.waits, p)
			c.askForSyncs(index)
		}
	})
	return p
}

// askForSyncs has those voters sync that have written an entry.
func (c *consensus) askForSyncs(index uint64) {
	c.raft.WithProgress(func(number uint64, _ raft.ProgressType, p tracker.Progress) {
		switch id := c.view().members.byRaftID(number); {
		case id == c.self:
			c.out.sync(nil)
		case !p.IsLearner && p.Match >= index:
			c.out.askToSync(id)
		}
	})
}

// syncIfDue is part of each tick. A lone master syncs only when it is asked to.
func (c *consensus) syncIfDue() {
	d := &c.durable
	if len(d.waits) > 0 { // a call may have failed, or another follower have caught up
		c.askForSyncs(d.waits[0].index)
	}
	if d.synced[c.self] == c.recent.last() || c.view().members.isOnly(c.self) {
		return
	}
	if d.unsyncedFor += tickInterval; d.unsyncedFor >= syncDelay {
		d.unsyncedFor = 0
		c.out.sync(nil)
	}
}

// beginSync returns the last entry that a sync which starts now will cover.
func (c *consensus) beginSync() wal.Position {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.durable.unsyncedFor = 0
	return c.recent.last()
}

// synced records that this master has synced its log up to an entry.
func (c *consensus) synced(last wal.Position) { c.handle(func() { c.noteSynced(c.self, last) }) }

func (c *consensus) noteSynced(id ID, last wal.Position) {
	c.durable.synced[id] = last
	if c.role == raft.StateLeader {
		c.durable.advance(c.view().members, c.state.Term, c.state.Commit)
	}
}

// syncedInTerm returns how far this master has synced the entries of its present term. Those of
// an earlier one may have been replaced since.
func (c *consensus) syncedInTerm() wal.Position {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := c.durable.synced[c.self]; last.Term == c.state.Term {
		return last
	}
	return wal.Position{}
}

// undoes reports whether a leader's request may replace entries that this master committed
// when it led. Raft would acknowledge it unseen. A leader that has those entries starts after
// them.
func (c *consensus) undoes(m *raftpb.Message) bool {
	if c.state.Commit <= c.durable.index || m.Term < c.state.Term {
		return false
	}
	return m.Type == raftpb.MsgApp && m.Index < c.state.Commit || m.Type == raftpb.MsgSnap && m.Index <= c.state.Commit
}

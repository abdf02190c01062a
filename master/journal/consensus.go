package journal

import (
	"fmt"
	"io"
	"log"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"github.com/blockfs/blockfs/master/journal/wal"
)

const (
	// tickInterval is the unit of Raft's clock, and the time between a leader's heartbeats.
	tickInterval = 40 * time.Millisecond
	// electionTimeout is the least silence after which followers replace their leader.
	electionTimeout = 400 * time.Millisecond
	// electionTicks has one more, since the first tick may come at once.
	electionTicks = int(electionTimeout/tickInterval) + 1

	// maxBatch bounds the bytes of the entries in one call to a follower, unless there is only
	// one, so that a failure on a slow link costs little of what has been sent.
	maxBatch = 256 << 10
	// These bound what a follower has yet to acknowledge, and what is yet to be committed.
	maxInflightMessages, maxInflightBytes, maxUncommittedBytes = 1024, 4 * maxBatch, 256 << 20

	// Applied entries stay in memory up to minRecentBytes, for a follower that is a little
	// behind. While one is further behind, those that it lacks stay up to maxRecentBytes and
	// half the size of a snapshot.
	minRecentBytes, maxRecentBytes = 2 << 20, 24 << 20
)

// outputs are where consensus hands Raft's work. None of them may block.
type outputs struct {
	write     func(write)
	apply     func(committed)
	sync      func(done chan struct{})
	send      func(to ID, m raftpb.Message)
	askToSync func(ID)
}

// view is what consensus last decided. It can be read without a lock.
type view struct {
	leading  uint64 // the term in which this journal leads, or 0
	members  members
	quickest quickest // it starts again with each term and each change of members
}

// consensus is one member's Raft state. It does no I/O and has no goroutine. Each method
// feeds Raft an event, and hands what Raft then wants done to the outputs. Raft runs with
// asynchronous storage writes, so a slow disk does not hold up heartbeats.
//
// The events are in this file, proposal.go, calls.go and durable.go. See ready.go for the outputs.
type consensus struct {
	self       ID
	boot       uint64
	health     *health
	current    atomic.Pointer[view]
	leadership chan struct{} // signalled when view.leading changes
	followers  followers

	mu       sync.Mutex
	out      outputs
	raft     *raft.RawNode
	recent   *recentEntries
	state    raftpb.HardState
	role     raft.StateType
	durable  durability
	guard    guard
	election election
	// stored and mark are what has last been handed to the writer.
	stored raftpb.HardState
	mark   wal.Mark
	// A leader syncs every entry while a change of membership is under way, and while it has no
	// voter to spare.
	changingMembers, noSpareVoter bool
	// appended is the index of the last entry that has been handed to the writer.
	appended uint64
	// restored is the index of the last snapshot that Raft has accepted from a leader.
	restored         uint64
	provisional      *provisional
	proposals        []*proposal // by index
	handOver         *proposal
	leader, previous uint64 // the last two leaders that it has known
}

// provisional is a migrated change of membership that is in effect, though it is not known to
// be committed. The library that wrote it went by the last change in the log, and did not
// store its commit index. So a majority of the members before the change may be gone for good.
type provisional struct {
	index  uint64
	before members // these are back in effect if a leader replaces the entry
}

// silentLogger is Raft's. Raft logs every election and lost message, and what an operator can
// act on is reported some other way. Its panics still happen.
var silentLogger = &raft.DefaultLogger{Logger: log.New(io.Discard, "", 0)}

// newConsensus starts from a log's contents, which have been applied up to an index, and
// have those members there.
func newConsensus(self ID, contents wal.Contents, applied uint64, group members, h *health) (c *consensus, err error) {
	c = &consensus{self: self, health: h, leadership: make(chan struct{}, 1), state: contents.State, stored: contents.State, mark: contents.Mark}
	c.durable = durability{index: contents.State.Commit, synced: map[ID]wal.Position{self: contents.Last()}}
	for _, entry := range contents.Entries {
		if entry.Type == raftpb.EntryConfChange && entry.Index > contents.State.Commit {
			if change, err := decodeMembershipEntry(entry.Data); err == nil && change.Migrated {
				c.provisional, group = &provisional{entry.Index, group}, change.Members
			}
		}
	}
	c.current.Store(&view{members: group})
	c.recent = &recentEntries{base: contents.Snapshot.Position, initialState: contents.State, initialMembers: group.confState()}
	c.recent.append(contents.Entries)
	c.raft, err = raft.NewRawNode(&raft.Config{
		ID: self.raftID(), Storage: c.recent, Applied: applied, Logger: silentLogger,
		ElectionTick: electionTicks, HeartbeatTick: 1,
		MaxSizePerMsg: maxBatch, MaxInflightMsgs: maxInflightMessages, MaxInflightBytes: maxInflightBytes,
		MaxUncommittedEntriesSize: maxUncommittedBytes,
		AsyncStorageWrites:        true,
		// With these two a leader that is cut off steps down, and a follower that has heard
		// from its leader within electionTimeout helps no other to be elected.
		CheckQuorum: true, PreVote: true,
		DisableProposalForwarding: true, StepDownOnRemoval: true,
	})
	return c, err
}

// connect must be called once, before any event.
func (c *consensus) connect(out outputs) { c.out = out }

func (c *consensus) view() *view { return c.current.Load() }

// leads reports whether this journal leads in a term, as far as it knows.
func (c *consensus) leads(term uint64) bool {
	return term != 0 && c.view().leading == term && c.health.running.Err() == nil
}

// handle runs an event under the lock, unless the journal has stopped. Raft panics when one
// of its invariants fails, which breaks the journal and spares the rest of the node.
func (c *consensus) handle(event func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer func() {
		if panicked := recover(); panicked != nil {
			c.health.fail(fmt.Errorf("raft has failed: %v", panicked))
		}
	}()
	if c.health.running.Err() == nil {
		event()
	}
}

// start marks the log as being written, and spares a lone master the election timeout.
func (c *consensus) start() {
	c.handle(func() {
		c.updateMark()
		if c.view().members.isOnly(c.self) {
			_ = c.raft.Campaign() // if this fails, the usual election follows
			c.dispatch(&exchange{})
		}
	})
}

// tick advances Raft's clock, and frees the entries that no follower is likely to need.
func (c *consensus) tick(snapshotSize int64) {
	hung := c.health.disk.isHung()
	c.handle(func() {
		if !hung || c.role == raft.StateLeader { // elections would only queue writes
			c.raft.Tick()
			c.election.tick()
			c.dispatch(&exchange{})
			c.noSpareVoter = c.role == raft.StateLeader && c.followers.noneToSpare(c.view().members, c.self, c.state.Term)
			c.updateMark()
		}
		if !hung {
			c.syncIfDue()
		}
		applied := c.raft.BasicStatus().Applied
		if c.view().members.isOnly(c.self) {
			c.recent.trim(0, applied)
			return
		}
		everyoneHas := applied
		if c.role == raft.StateLeader {
			c.raft.WithProgress(func(_ uint64, _ raft.ProgressType, p tracker.Progress) { everyoneHas = min(everyoneHas, p.Match) })
		}
		c.recent.trim(minRecentBytes, everyoneHas)
		c.recent.trim(maxRecentBytes+snapshotSize/2, applied)
	})
}

// written tells Raft that some writes count.
func (c *consensus) written(batch []write) {
	c.handle(func() {
		for i := range batch {
			w := &batch[i]
			if w.snapshot != nil {
				c.recent.restartAfter(w.snapshot.Position)
			}
			c.recent.append(w.entries)
			c.step(w.responses...)
			if w.done != nil {
				close(w.done)
			}
		}
		c.dispatch(&exchange{afterAcceptance: true})
		c.liftGuard()
	})
}

// liftGuard lifts the guard if the log has reached its bound.
func (c *consensus) liftGuard() {
	if c.guard.isUp() {
		c.guard.liftAt(c.recent.last())
		c.updateMark()
	}
}

// closingMark is for a log that is about to be synced and closed.
func (c *consensus) closingMark() wal.Mark {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.guard.mark(noBoot)
}

// applied tells Raft that some entries have been applied.
func (c *consensus) applied(responses []raftpb.Message) {
	c.handle(func() {
		c.step(responses...)
		c.dispatch(&exchange{})
	})
}

// switchMembers puts the change of membership at an index into effect. The package comment says
// why a leader follows a change of voters with an empty entry.
func (c *consensus) switchMembers(index uint64, next members) {
	c.handle(func() {
		if index <= c.restored { // Raft already has the later members of a snapshot
			return
		}
		sameVoters := next.voters() == c.view().members.voters()
		c.durable.reach(index)
		c.setMembers(next)
		if c.role == raft.StateLeader && (sameVoters || c.raft.Propose(nil) == nil) {
			c.changingMembers = false
		}
		c.dispatch(&exchange{})
	})
}

func (c *consensus) setMembers(next members) {
	for _, step := range c.view().members.changesTo(next) {
		c.raft.ApplyConfChange(step)
	}
	c.publishMembers(next)
}

func (c *consensus) publishMembers(next members) {
	c.provisional = nil
	c.current.Store(&view{leading: c.view().leading, members: next})
}

func (c *consensus) lastIndex() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.recent.lastIndex()
}

// predecessor returns the member that led before the present leader, or "".
func (c *consensus) predecessor() ID {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.view().members.byRaftID(c.previous)
}

// step ignores Raft's errors, which only say that a message was of no use.
func (c *consensus) step(messages ...raftpb.Message) {
	for i := range messages {
		_ = c.raft.Step(messages[i])
	}
}

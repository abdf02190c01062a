package journal

import (
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/master/journal/wal"
)

// exchange is what dispatch needs to know about the event that Raft has just been fed, and
// what it has found out about it.
type exchange struct {
	// afterAcceptance is set if a member has just accepted entries. Raft then sends every
	// follower an empty append, only to announce the new commit index. That would double the
	// calls, and the next append or heartbeat announces it too, so it is left out.
	afterAcceptance bool
	// snapshot has come with a request, with these members. It is cleared if Raft takes it.
	snapshot        *wal.Staged
	snapshotMembers members

	// replies answer another master's requests. If written is set, they must wait for it.
	replies []raftpb.Message
	written chan struct{}
	guard   guard // as it was when the replies were made
}

// dispatch hands out all the work that Raft has ready. It needs c.mu.
func (c *consensus) dispatch(x *exchange) {
	for c.raft.HasReady() {
		ready := c.raft.Ready()
		c.noteState(ready.SoftState, ready.HardState)
		for i := range ready.Messages {
			switch m := &ready.Messages[i]; {
			case m.To == raft.LocalAppendThread:
				c.dispatchWrite(m, x)
			case m.To == raft.LocalApplyThread:
				last := m.Entries[len(m.Entries)-1].Index
				c.out.apply(committed{entries: m.Entries, proposals: c.takeProposals(last), responses: m.Responses})
			case raft.IsResponseMsg(m.Type):
				x.replies = append(x.replies, *m)
			case x.afterAcceptance && m.Type == raftpb.MsgApp && len(m.Entries) == 0:
			default:
				c.dispatchRequest(m)
			}
		}
	}
	c.finishHandOver()
}

// noteState takes in a change of Raft's role, leader, term, vote or commit index.
func (c *consensus) noteState(soft *raft.SoftState, hard raftpb.HardState) {
	if soft != nil {
		c.role = soft.RaftState
		if soft.Lead != raft.None {
			c.leader, c.previous = soft.Lead, c.leader
			c.election = election{}
		}
	}
	if !raft.IsEmptyHardState(hard) {
		if c.role != raft.StateLeader && hard.Commit > c.state.Commit { // a leader announces no more
			c.durable.reach(hard.Commit)
		}
		c.state = hard
	}
	var leading uint64
	if c.role == raft.StateLeader {
		leading, c.guard.Led = c.state.Term, c.state.Term
	}
	if was := c.view(); was.leading != leading {
		c.current.Store(&view{leading: leading, members: was.members})
		c.failProposals()
		c.changingMembers, c.noSpareVoter = false, false
		task.Offer(c.leadership, struct{}{})
	}
}

// dispatchRequest sends a request. It announces as committed only what is durable. A heartbeat
// has Raft's own figure as its Index: see checkHeartbeat.
func (c *consensus) dispatchRequest(m *raftpb.Message) {
	switch m.Type {
	case raftpb.MsgHeartbeat:
		m.Index = m.Commit
	case raftpb.MsgPreVote, raftpb.MsgVote:
		c.election.begin(m)
	}
	m.Commit = min(m.Commit, c.durable.index)
	if to := c.view().members.byRaftID(m.To); to != "" {
		c.out.send(to, *m)
	}
}

func (c *consensus) dispatchWrite(m *raftpb.Message, x *exchange) {
	w := write{entries: m.Entries, responses: m.Responses[:0]}
	if m.Snapshot != nil {
		w.snapshot, x.snapshot = x.snapshot, nil
		c.restored = w.snapshot.Index
		c.publishMembers(x.snapshotMembers) // Raft has taken them from the snapshot itself
	}
	if n := len(m.Entries); n > 0 {
		c.appended = m.Entries[n-1].Index
		if c.provisional != nil && m.Entries[0].Index <= c.provisional.index {
			c.setMembers(c.provisional.before)
		}
	}
	for _, response := range m.Responses {
		if response.To == m.From {
			w.responses = append(w.responses, response)
			continue
		}
		x.replies = append(x.replies, response)
		if w.done == nil {
			w.done = make(chan struct{})
			x.written = w.done
		}
	}
	// A change of state that nothing waits for, such as a new commit index, goes with the next write.
	if len(m.Responses) > 0 || len(m.Entries) > 0 {
		c.write(w)
	}
}

// write completes a write with the state, and decides whether it must be synced before it counts.
func (c *consensus) write(w write) {
	w.state, w.mark = c.state, c.currentMark()
	w.state.Commit = c.durable.index
	w.sync = w.state.Term != c.stored.Term || w.state.Vote != c.stored.Vote || c.changingMembers || c.noSpareVoter
	for i := range w.entries {
		changesMembers := w.entries[i].Type == raftpb.EntryConfChange
		c.changingMembers = c.changingMembers || changesMembers && c.role == raft.StateLeader
		w.sync = w.sync || changesMembers || len(w.entries[i].Data) == 0 // as is the first of a term
	}
	w.deferred = c.role == raft.StateLeader && len(w.entries) > 0 && !w.sync && c.view().members.voters() > 1
	c.stored, c.mark = w.state, w.mark
	c.out.write(w)
}

func (c *consensus) currentMark() wal.Mark {
	if c.noSpareVoter {
		return c.guard.mark(noBoot)
	}
	return c.guard.mark(c.boot)
}

// updateMark has a change of the mark written, without waiting for the next entry.
func (c *consensus) updateMark() {
	if c.currentMark() != c.mark {
		c.write(write{})
	}
}

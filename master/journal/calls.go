package journal

import (
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"github.com/blockfs/blockfs/internal/bootclock"
	"github.com/blockfs/blockfs/master/journal/wal"
)

// receive feeds Raft another master's request, and leaves the replies in the exchange. With a
// heartbeat comes the end of the leader's log.
func (c *consensus) receive(m raftpb.Message, leadersLast wal.Position, x *exchange) {
	c.handle(func() {
		if c.undoes(&m) {
			c.health.fail(errUndone)
			return
		}
		if m.Type == raftpb.MsgHeartbeat {
			c.guard.lowerTo(leadersLast)
			c.liftGuard()
			m = c.checkHeartbeat(m)
		}
		c.step(m)
		c.dispatch(x)
		x.guard = c.guard
	})
}

// checkHeartbeat returns what Raft should be given for a heartbeat. Its Index is an entry that the
// leader knows this member to have, and Raft would commit unchecked. After a power cut, or in an
// old copy of this journal, those entries may be missing, or others be in their place.
func (c *consensus) checkHeartbeat(m raftpb.Message) raftpb.Message {
	switch {
	case m.Index > c.recent.lastIndex():
		// Raft refuses this empty append, so even an idle leader finds out: see hasLostEntries.
		m.Type, m.LogTerm, m.Commit = raftpb.MsgApp, m.Term, 0
	case !c.hasEntryOfTerm(m.Index, m.Term):
		m.Commit = 0
	}
	return m
}

// leadersLast returns the end of the log, if this master leads.
func (c *consensus) leadersLast() wal.Position {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.role != raft.StateLeader {
		return wal.Position{}
	}
	return wal.Position{Index: c.appended, Term: c.state.Term}
}

// hasEntryOfTerm reports whether the entry at an index is from a term. If so, the log is the
// same up to there as that of the term's leader.
func (c *consensus) hasEntryOfTerm(index, term uint64) bool {
	found, err := c.recent.Term(index)
	return err == nil && found == term
}

// delivered feeds Raft a member's replies to a request, which was sent at a time.
func (c *consensus) delivered(to ID, sent bootclock.Time, request *raftpb.Message, replies []raftpb.Message, voter guard) {
	c.handle(func() {
		for i := range replies {
			reply := &replies[i]
			if (reply.Type == raftpb.MsgPreVoteResp || reply.Type == raftpb.MsgVoteResp) && !reply.Reject {
				c.countVote(reply, voter)
				continue
			}
			if c.leads(request.Term) && reply.Term == request.Term {
				c.noteFollower(to, sent, request, reply)
				if c.hasLostEntries(reply) {
					c.forgetProgress(to)
				}
			}
			c.step(*reply)
			c.dispatch(&exchange{afterAcceptance: reply.Type == raftpb.MsgAppResp && !reply.Reject})
		}
		if request.Type == raftpb.MsgSnap {
			c.raft.ReportSnapshot(request.To, raft.SnapshotFinish)
		}
	})
}

// followerSynced takes what a member has said of its syncs.
func (c *consensus) followerSynced(id ID, last wal.Position) {
	c.handle(func() {
		if c.leads(last.Term) {
			c.noteSynced(id, last)
		}
	})
}

// countVote passes the votes on to Raft once the election lets them count.
func (c *consensus) countVote(vote *raftpb.Message, voter guard) {
	switch votes := c.election.add(vote, voter, candidate{c.guard, c.recent.last(), c.view().members.voters()}); {
	case len(votes) == 0:
	case vote.Type == raftpb.MsgPreVoteResp:
		c.step(votes...)
		c.dispatch(&exchange{})
	default:
		// They queue behind the write of this master's own. Raft would let a candidate win on
		// the others' votes alone. After a power cut it could then win the same term again, and
		// append different entries with the same index and term.
		c.write(write{responses: votes})
	}
}

func (c *consensus) noteFollower(id ID, sent bootclock.Time, request, reply *raftpb.Message) {
	switch reply.Type {
	case raftpb.MsgAppResp:
		c.followers.note(id, reply.Term, sent, !reply.Reject && request.Type == raftpb.MsgApp && reply.Index >= request.Commit)
		if now := c.view(); !reply.Reject && reply.Index > c.state.Commit && slices.Contains(now.members, Member{id, true}) {
			c.current.Store(&view{now.leading, now.members, now.quickest.with(id, now.members.voters())})
		}
	case raftpb.MsgHeartbeatResp: // a heartbeat commits no more than the follower has
		c.followers.note(id, reply.Term, sent, request.Index > 0 && request.Index >= c.state.Commit)
	}
}

// hasLostEntries reports whether a follower denies having an entry that it has acknowledged,
// as it may after a power cut, or with an old copy of its journal.
func (c *consensus) hasLostEntries(reply *raftpb.Message) (lost bool) {
	if reply.Type == raftpb.MsgAppResp && reply.Reject {
		c.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
			lost = lost || id == reply.From && reply.Index <= p.Match
		})
	}
	return lost
}

// forgetProgress has Raft find out anew how much of the log a follower has. Raft never takes back
// an acknowledgement, so the follower is removed and added again. Meanwhile a voter that has nothing
// stands in for it, or a smaller majority could commit.
func (c *consensus) forgetProgress(id ID) {
	const standIn = 2 // Raft ids are odd
	group := c.view().members
	without := group.without(id)
	c.raft.ApplyConfChange(raftpb.ConfChange{Type: raftpb.ConfChangeAddNode, NodeID: standIn})
	for _, step := range slices.Concat(group.changesTo(without), without.changesTo(group)) {
		c.raft.ApplyConfChange(step)
	}
	c.raft.ApplyConfChange(raftpb.ConfChange{Type: raftpb.ConfChangeRemoveNode, NodeID: standIn})
	delete(c.durable.synced, id)
}

// undelivered tells Raft of requests that got no answer, so that it sends the entries again.
func (c *consensus) undelivered(requests ...raftpb.Message) {
	c.handle(func() {
		for _, m := range requests {
			switch m.Type {
			case raftpb.MsgApp:
				c.raft.ReportUnreachable(m.To)
			case raftpb.MsgSnap:
				c.raft.ReportSnapshot(m.To, raft.SnapshotFailure)
			}
		}
	})
}

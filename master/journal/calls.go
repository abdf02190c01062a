package journal

import (
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"github.com/blockfs/blockfs/internal/bootclock"
)

// receive feeds Raft another master's requests, and leaves the replies in the exchange.
func (c *consensus) receive(requests []raftpb.Message, x *exchange) {
	c.handle(func() {
		for _, m := range requests {
			if m.Type == raftpb.MsgHeartbeat {
				m = c.checkHeartbeat(m)
			}
			c.step(m)
		}
		c.dispatch(x)
	})
}

// checkHeartbeat returns what Raft should be given for a heartbeat. That commits what the leader
// knows this member to have, unchecked. An old copy of this journal may lack those entries, or
// have others in their place.
func (c *consensus) checkHeartbeat(m raftpb.Message) raftpb.Message {
	switch {
	case m.Commit > c.recent.lastIndex():
		// Raft refuses this empty append, so even an idle leader finds out: see hasLostEntries.
		m.Type, m.Index, m.LogTerm, m.Commit = raftpb.MsgApp, m.Commit, m.Term, 0
	case !c.hasEntryOfTerm(m.Commit, m.Term):
		m.Commit = 0
	}
	return m
}

// hasEntryOfTerm reports whether the entry at an index is from a term. If so, the log is the
// same up to there as that of the term's leader.
func (c *consensus) hasEntryOfTerm(index, term uint64) bool {
	found, err := c.recent.Term(index)
	return err == nil && found == term
}

// delivered feeds Raft a member's replies to the requests of one call, which began at a time.
func (c *consensus) delivered(to ID, sent bootclock.Time, requests, replies []raftpb.Message) {
	last := &requests[len(requests)-1]
	c.handle(func() {
		for _, reply := range replies {
			if reply.Type == raftpb.MsgVoteResp && !reply.Reject {
				c.countVoteOnceDurable(reply)
				continue
			}
			if c.leads(last.Term) && reply.Term == last.Term {
				c.noteFollower(to, sent, last, &reply)
				if c.hasLostEntries(&reply) {
					// Raft never takes back what a follower has acknowledged, except in a new term.
					reply.Term++
				}
			}
			c.step(reply)
			c.dispatch(&exchange{afterAcceptance: reply.Type == raftpb.MsgAppResp && !reply.Reject})
		}
		if last.Type == raftpb.MsgSnap {
			c.raft.ReportSnapshot(last.To, raft.SnapshotFinish)
		}
	})
}

// countVoteOnceDurable queues another member's vote behind the write of this one's own. Raft
// would let a candidate win on the others' votes alone. After a power cut it could then win
// the same term again, and append different entries with the same index and term.
func (c *consensus) countVoteOnceDurable(vote raftpb.Message) {
	c.out.write(write{state: c.state, responses: []raftpb.Message{vote}})
}

func (c *consensus) noteFollower(id ID, sent bootclock.Time, request, reply *raftpb.Message) {
	switch reply.Type {
	case raftpb.MsgAppResp:
		c.followers.note(id, reply.Term, sent, !reply.Reject && request.Type == raftpb.MsgApp && reply.Index >= request.Commit)
	case raftpb.MsgHeartbeatResp: // a heartbeat commits no more than the follower has
		c.followers.note(id, reply.Term, sent, request.Commit > 0 && request.Commit >= c.state.Commit)
	}
}

// hasLostEntries reports whether a follower denies having an entry that it has acknowledged,
// as an old copy of its journal does. Appends and snapshots go to a follower one call at a
// time, so a refusal is never older than an acknowledgement.
func (c *consensus) hasLostEntries(reply *raftpb.Message) (lost bool) {
	if reply.Type == raftpb.MsgAppResp && reply.Reject {
		c.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
			lost = lost || id == reply.From && reply.Index <= p.Match
		})
	}
	return lost
}

// undelivered tells Raft of requests that got no answer, so that it sends the entries again.
func (c *consensus) undelivered(requests []raftpb.Message) {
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

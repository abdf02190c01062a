package journal

import (
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/blockfs/blockfs/master/journal/wal"
)

// majorityCutPatience is how long a majority of guarded masters waits for the other voters. One
// that can be reached campaigns several times meanwhile.
const majorityCutPatience = 3 * time.Second

// election holds a candidate's votes back from Raft until the reboot guard lets them count. The
// package comment has the rules.
type election struct {
	// The votes are replies of one kind to one round of requests.
	kind   raftpb.MessageType
	term   uint64
	guards map[uint64]guard // of the other masters that have voted for this one, by Raft id

	// waited is the time since a guarded majority first voted for this master, or 0. It runs
	// on from one round to the next.
	waited time.Duration
}

// begin starts a round, given one of its requests.
func (e *election) begin(request *raftpb.Message) {
	e.kind, e.term, e.guards = raftpb.MsgVoteResp, request.Term, map[uint64]guard{}
	if request.Type == raftpb.MsgPreVote {
		e.kind = raftpb.MsgPreVoteResp
	}
}

func (e *election) tick() {
	if e.waited > 0 {
		e.waited += tickInterval
	}
}

// candidate is the master that holds an election.
type candidate struct {
	guard  guard
	last   wal.Position // of its log
	voters int          // in its group
}

// add takes a vote that has been granted. It returns all those of the round if they may count.
func (e *election) add(vote *raftpb.Message, voter guard, self candidate) (votes []raftpb.Message) {
	if vote.Type != e.kind || vote.Term != e.term {
		return nil
	}
	e.guards[vote.From] = voter
	if e.isSafe(self) {
		for from := range e.guards {
			votes = append(votes, raftpb.Message{Type: e.kind, From: from, To: vote.To, Term: e.term})
		}
	}
	return votes
}

// isSafe applies the three rules, and starts the wait of the third.
func (e *election) isSafe(self candidate) bool {
	all, led := []guard{self.guard}, self.guard.Led
	for _, voter := range e.guards {
		all, led = append(all, voter), max(led, voter.Led)
	}
	var sound, guarded int
	for _, voter := range all {
		if !self.last.Before(voter.Bound) || voter.Bound.Term <= led {
			sound++
		}
		if voter.isUp() {
			guarded++
		}
	}
	majority := majorityOf(self.voters)
	if guarded >= majority {
		e.waited = max(e.waited, 1)
	}
	return sound >= majority || len(all) == self.voters || guarded >= majority && e.waited > majorityCutPatience
}

package journal

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/blockfs/blockfs/internal/bootclock"
	"github.com/blockfs/blockfs/master/journal/wal"
)

func TestCandidateDoesNotLeadBeforeItsTermIsDurable(t *testing.T) {
	group := members{{"a/1", true}, {"b/1", true}, {"c/1", true}}
	contents := wal.Contents{State: raftpb.HardState{Term: 1, Commit: 1}, Snapshot: wal.Snapshot{Position: wal.Position{Index: 1, Term: 1}}}
	c, err := newConsensus("a/1", contents, 1, group, newHealth())
	require.NoError(t, err)
	var unwritten []write
	sent := map[ID]raftpb.Message{}
	c.connect(outputs{
		write: func(w write) { unwritten = append(unwritten, w) },
		send:  func(to ID, m raftpb.Message) { sent[to] = m },
	})
	grant := func(kind raftpb.MessageType) {
		for _, voter := range group[1:] {
			request := sent[voter.ID]
			reply := raftpb.Message{Type: kind, From: request.To, To: request.From, Term: request.Term}
			c.delivered(voter.ID, bootclock.Now(), &request, []raftpb.Message{reply}, guard{})
		}
	}
	for len(sent) == 0 {
		c.tick(0)
	}
	grant(raftpb.MsgPreVoteResp)
	grant(raftpb.MsgVoteResp)
	require.False(t, c.leads(2))
	require.Equal(t, raftpb.MsgVote, sent["b/1"].Type)

	c.written(unwritten)
	require.True(t, c.leads(2))
	require.Len(t, sent["b/1"].Entries, 1)
}

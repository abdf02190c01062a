package swarms

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/sessions"
)

type fixture struct {
	*Table
	live    *sessions.Table
	holders []Holder
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{Table: New(), live: sessions.New(t.Context())}
	f.holders = []Holder{{f.node("source").Session, block.Replica}}
	return f
}

func (f *fixture) node(id block.NodeID) sessions.Caller {
	return f.live.StartEpoch(f.live.Start(block.Node{ID: id}), 1, time.Time{})
}

// upstream joins the swarm, and returns the node to fetch from, or "" for any holder.
func (f *fixture) upstream(caller sessions.Caller) block.NodeID {
	node, _ := f.Join(caller, 1, f.holders)
	return node.ID
}

func TestANodeThatJoinsAgainIsNotSentToThoseBelowIt(t *testing.T) {
	f := newFixture(t)
	a := f.node("a")
	require.Empty(t, f.upstream(a))
	require.EqualValues(t, "a", f.upstream(f.node("b")))
	require.EqualValues(t, "b", f.upstream(f.node("c")))
	require.EqualValues(t, "source", f.upstream(a))
}

func TestNobodyIsSentToASuspectedNode(t *testing.T) {
	f := newFixture(t)
	a := f.node("a")
	f.upstream(a)
	a.Suspect()
	require.EqualValues(t, "source", f.upstream(f.node("b")))
}

func TestANodeWhoseEpochHasEndedLeavesAndStaysOut(t *testing.T) {
	f := newFixture(t)
	a := f.node("a")
	f.upstream(a)
	f.live.EndEpoch(a.Session)
	f.LeaveAll(a.Session)
	f.upstream(a)
	require.Empty(t, f.byVersion)
	require.Empty(t, f.bySession)
}

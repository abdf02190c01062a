package master

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/repair"
)

func TestATakeoverEndsAtOnceWhenEveryNodeHasReported(t *testing.T) {
	l := newBareLeader(t, "a", "b")
	l.join("a")
	b := l.register("b")
	require.False(t, l.term.namesOpen.reached())
	l.report(b)
	require.True(t, l.term.namesOpen.reached() && l.term.tookOver.reached())
}

func TestATakeoverWaitsOutTheLeasesOfMissingNodes(t *testing.T) {
	l := newBareLeader(t, "a", "old leader", "dead")
	l.join("a")
	l.takeover.gossip.note(block.Node{ID: "dead"}, false)
	require.False(t, l.takeover.advance(proto.LeaseDuration, "old leader"))
	require.False(t, l.term.namesOpen.reached(), "a lease may be in use")

	require.False(t, l.takeover.advance(2*proto.LeaseDuration, "a"))
	require.False(t, l.term.namesOpen.reached(), "a node that is missing for no known reason may have claims")
	require.False(t, l.takeover.advance(2*proto.LeaseDuration, "old leader"))
	require.True(t, l.term.namesOpen.reached())

	require.True(t, l.takeover.advance(2*proto.DeadAfter, "old leader"))
	delay, _ := l.takeover.needs.BeginSurvey()
	require.Equal(t, repair.Grace, delay, "the missing nodes may come back")
}

func TestATakeoverWaitsForALongReportButNotForEver(t *testing.T) {
	l := newBareLeader(t, "a")
	l.register("a")
	require.False(t, l.takeover.advance(2*proto.DeadAfter, ""))
	require.True(t, l.term.namesOpen.reached())
	require.True(t, l.takeover.advance(proto.ScanTimeout, ""))

	l = newBareLeader(t, "a")
	l.sessions.Tick(2*proto.LeaseDuration, l.register("a").LeaseEnd())
	require.True(t, l.takeover.advance(2*proto.DeadAfter, ""), "the report has stopped")
}

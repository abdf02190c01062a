package repair

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

var start = time.Unix(1000, 0)

func TestANeedWaitsForItsGraceUnlessThatEnds(t *testing.T) {
	table := New()
	table.Add(1, start, Grace)
	table.Add(1, start, 0)
	early := table.Get(1)
	require.False(t, table.IsDue(early, start), "a second review does not shorten the grace")
	require.True(t, table.IsDue(early, start.Add(Grace)))

	table.EndGrace(start.Add(1))
	table.Add(2, start.Add(2), Grace)
	require.True(t, table.IsDue(early, start.Add(2)))
	require.False(t, table.IsDue(table.Get(2), start.Add(2)))
	early.Assign()
	require.False(t, table.IsDue(early, start.Add(Grace)), "it has a task")
}

func TestAFailedRoundIsRetriedEverMoreSlowlyUntilItIsHurried(t *testing.T) {
	table := New()
	table.Add(1, start, 0)
	table.EndGrace(start)
	n := table.Get(1)
	for _, seconds := range []time.Duration{1, 2, 4, 8, 16, 30, 30} {
		n.Fail("a", block.ErrNoSpace)
		n.Postpone(start)
		require.False(t, table.IsDue(n, start.Add(seconds*time.Second-1)))
		require.True(t, table.IsDue(n, start.Add(seconds*time.Second)))
	}
	require.True(t, n.Stuck())
	require.Empty(t, n.Excluded())
	require.ErrorIs(t, n.Failure(), block.ErrNoSpace)
	n.Hurry()
	require.True(t, table.IsDue(n, start))
	require.False(t, n.Stuck())
}

func TestACheckOfAReplicaCountsOnlyInItsRoundAndUntilItIsDropped(t *testing.T) {
	var n Need
	n.Verify("a")
	n.Verify("b")
	n.Dropped("b")
	require.True(t, n.Verified("a"))
	require.False(t, n.Verified("b"))
	require.Equal(t, []block.NodeID{"b"}, n.Excluded())
	n.Postpone(start)
	require.False(t, n.Verified("a"))
}

func TestASurveyGetsTheLongestDelayThatWasAskedFor(t *testing.T) {
	table := New()
	_, wanted := table.BeginSurvey()
	require.False(t, wanted || table.Surveying())

	table.Survey(Grace)
	table.Survey(0)
	delay, _ := table.BeginSurvey()
	require.Equal(t, Grace, delay)
	require.True(t, table.Surveying())
	table.Survey(Grace)
	table.SurveyNow()
	table.EndSurvey()

	delay, wanted = table.BeginSurvey()
	require.True(t, wanted, "it was asked for during the last")
	require.Zero(t, delay)
	table.EndSurvey()
	require.False(t, table.Surveying())
}

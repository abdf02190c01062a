package sessions

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

var start = time.Unix(1000, 0)

func registered(t *testing.T) (*Table, Caller) {
	table := New(t.Context())
	return table, table.StartEpoch(table.Start(block.Node{ID: "a", Name: "first"}), 5, start)
}

func TestAnEpochThatHasEndedStaysEnded(t *testing.T) {
	table, old := registered(t)
	found, err := table.Caller(old.CallEpoch)
	require.NoError(t, err)
	require.Equal(t, old, found)

	table.EndEpoch(old.Session)
	require.False(t, old.Registered())
	next := table.StartEpoch(old.Session, 6, start)
	require.NoError(t, next.Check())
	require.ErrorIs(t, old.Check(), block.ErrUnregistered)
	_, err = table.Caller(old.CallEpoch)
	require.ErrorIs(t, err, block.ErrUnregistered)
	require.True(t, next.Supersedes(6))
	require.False(t, next.Supersedes(7))
}

func TestASessionEndsWithItsEpochAndItsLease(t *testing.T) {
	table, a := registered(t)
	require.Same(t, a.Session, table.Named("first"))
	changes := table.Changes()
	table.End(a.Session)
	require.True(t, a.Ended())
	require.Error(t, a.Check())
	require.Zero(t, a.LeaseEnd())
	require.Nil(t, table.Get("a"))
	require.Greater(t, table.Changes(), changes)
}

func TestSessionsEndWithTheTerm(t *testing.T) {
	term, end := context.WithCancel(t.Context())
	s := New(term).Start(block.Node{ID: "a"})
	end()
	require.True(t, s.Ended())
}

func TestANodeIsDeadOnlyAfterBothSilenceAndItsLease(t *testing.T) {
	table, a := registered(t)
	require.Empty(t, table.Tick(time.Millisecond, start.Add(time.Hour)), "the leader itself was stopped")
	require.Empty(t, table.Tick(2*proto.DeadAfter, a.LeaseEnd()), "its lease is in use")
	require.Len(t, table.Tick(0, a.LeaseEnd().Add(1)), 1)
}

func TestGossipHastensADeathUnlessTheNodeRenews(t *testing.T) {
	table, a := registered(t)
	a.Suspect()
	a.Renew(start)
	require.Empty(t, table.Tick(2*proto.LeaseDuration, start.Add(time.Hour)))
	a.Suspect()
	require.Len(t, table.Tick(0, start.Add(time.Hour)), 1)
}

func TestAMissedRevocationCostsTheLeasesOfLaterEpochs(t *testing.T) {
	table, a := registered(t)
	again := func() {
		table.EndEpoch(a.Session)
		table.StartEpoch(a.Session, 6, start).EndReport()
	}
	require.True(t, a.Unreliable(), "it has not reported")
	require.True(t, a.MissRevocation())
	require.False(t, a.MissRevocation())
	again()
	require.True(t, a.Unreliable())
	a.AnswerRevocation()
	require.False(t, a.MayCache(), "the node has been told not to")
	again()
	require.True(t, a.MayCache())
	require.False(t, a.Unreliable())
}

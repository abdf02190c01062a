package master

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// countAsDead ends a member's session, and keeps it from registering until the result is called.
func (c *cluster) countAsDead(m *member) (revive func()) {
	m.stopHeartbeats()
	c.inspect(func(l *Leader) { l.liveness.endSessionLocked(l.sessions.Get(m.self.ID)) })
	eventually(c.t, "its locks run out, as a master would have waited for", m.Locks.MayHaveLost)
	return m.reports.open
}

func TestALostLockIsReportedUntilItIsForgotten(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	b.mustLock(wholeFile(1, proto.Exclusive))
	revive := c.countAsDead(b)
	a.mustLock(wholeFile(1, proto.Exclusive))
	a.mustLock(wholeFile(1, proto.Unlocked))
	revive()

	require.ErrorIs(t, b.Locks.Check(t.Context(), lockedFile), proto.ErrLockLost)
	require.Equal(t, []proto.LockOwner{{ID: 1}}, b.Locks.Lost(lockedFile))
	c.restartMaster()
	a.mustLock(wholeFile(1, proto.Exclusive))
	b.Locks.ForgetLost(lockedFile, proto.LockOwner{ID: 1})
	require.NoError(t, b.Locks.Check(t.Context(), lockedFile))
}

func TestALockThatWasTakenInAnEarlierTermIsLost(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	b.mustLock(wholeFile(1, proto.Exclusive))
	revive := c.countAsDead(b)
	a.mustLock(wholeFile(1, proto.Exclusive))
	a.mustLock(wholeFile(1, proto.Unlocked))
	c.restartMaster()
	revive()
	require.ErrorIs(t, b.Locks.Check(t.Context(), lockedFile), proto.ErrLockLost)

	b.Locks.ForgetLost(lockedFile, proto.LockOwner{ID: 1})
	b.mustLock(wholeFile(2, proto.Exclusive))
	require.NoError(t, b.Copies.Reclaim(t.Context())) // hears how far the catalog has got
	c.restartMaster()
	require.ErrorIs(t, a.Locks.Set(t.Context(), wholeFile(1, proto.Exclusive), false, 0), block.ErrLocked, "that absence is over")
}

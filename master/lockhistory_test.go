package master

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

func byteLock(node block.NodeID, file block.Ino, at uint64, mode proto.LockMode) proto.Lock {
	return proto.Lock{File: file, Owner: proto.LockOwner{Node: node}, Start: at, End: at, Mode: mode}
}

func TestOnlyAConflictingGrantSinceItsNodeLeftBreaksALock(t *testing.T) {
	h, held := newLockHistory(), byteLock("a", 2, 0, proto.Shared)
	h.nodeReturned("a")
	h.granted(byteLock("b", 2, 0, proto.Exclusive))
	h.nodeLeft("a")
	for _, harmless := range []proto.Lock{byteLock("b", 2, 0, proto.Shared), byteLock("b", 2, 1, proto.Exclusive), byteLock("b", 3, 0, proto.Exclusive)} {
		h.granted(harmless)
	}
	require.False(t, h.broken(held))
	require.True(t, h.broken(byteLock("never seen", 2, 0, proto.Shared)))

	h.granted(byteLock("b", 2, 0, proto.Exclusive))
	h.nodeLeft("a") // again, before it has heard
	require.True(t, h.broken(held))
	h.nodeReturned("a")
	require.False(t, h.broken(held))
}

func TestALockIsBrokenWhereTheHistoryHasForgotten(t *testing.T) {
	h, held := newLockHistory(), byteLock("a", 1, 0, proto.Exclusive)
	h.granted(byteLock("b", 1, 0, proto.Exclusive))
	for at := range uint64(maxGrantsPerFile) {
		h.granted(byteLock("b", 1, 1+at, proto.Exclusive))
	}
	require.True(t, h.broken(held))
	for file := range block.Ino(3 * maxHistoryFiles) {
		h.granted(byteLock("b", 2+file, 0, proto.Exclusive))
		require.True(t, h.broken(held))
	}
	require.LessOrEqual(t, len(h.recent)+len(h.older), 2*maxHistoryFiles)
}

// countAsDead ends a member's session, and keeps it from registering until the result is called.
func (c *cluster) countAsDead(m *member) (revive func()) {
	m.stopHeartbeats()
	c.inspect(func(master *Master) { master.endSession(master.sessions[m.self.ID]) })
	eventually(c.t, "its locks run out, as a master would have waited for", m.MayHaveLostLocks)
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

	require.ErrorIs(t, b.CheckLocks(t.Context(), lockedFile), proto.ErrLockLost)
	require.Equal(t, []proto.LockOwner{{ID: 1}}, b.LostLocks(lockedFile))
	c.restartMaster()
	a.mustLock(wholeFile(1, proto.Exclusive))
	b.ForgetLostLock(lockedFile, proto.LockOwner{ID: 1})
	require.NoError(t, b.CheckLocks(t.Context(), lockedFile))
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
	require.ErrorIs(t, b.CheckLocks(t.Context(), lockedFile), proto.ErrLockLost)

	b.ForgetLostLock(lockedFile, proto.LockOwner{ID: 1})
	b.mustLock(wholeFile(2, proto.Exclusive))
	require.NoError(t, b.Reclaim(t.Context())) // hears how far the catalog has got
	c.restartMaster()
	require.ErrorIs(t, a.SetLock(t.Context(), wholeFile(1, proto.Exclusive), false, 0), block.ErrLocked, "that absence is over")
}

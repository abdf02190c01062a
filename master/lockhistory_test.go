package master

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

func byteLock(node block.NodeID, file block.Ino, at uint64, mode LockMode) Lock {
	return Lock{File: file, Owner: LockOwner{Node: node}, Start: at, End: at, Mode: mode}
}

func TestOnlyAConflictingGrantSinceItsNodeLeftBreaksALock(t *testing.T) {
	h, held := newLockHistory(), byteLock("a", 2, 0, Shared)
	h.nodeReturned("a")
	h.granted(byteLock("b", 2, 0, Exclusive))
	h.nodeLeft("a")
	for _, harmless := range []Lock{byteLock("b", 2, 0, Shared), byteLock("b", 2, 1, Exclusive), byteLock("b", 3, 0, Exclusive)} {
		h.granted(harmless)
	}
	require.False(t, h.broken(held))
	require.True(t, h.broken(byteLock("never seen", 2, 0, Shared)))

	h.granted(byteLock("b", 2, 0, Exclusive))
	h.nodeLeft("a") // again, before it has heard
	require.True(t, h.broken(held))
	h.nodeReturned("a")
	require.False(t, h.broken(held))
}

func TestALockIsBrokenWhereTheHistoryHasForgotten(t *testing.T) {
	h, held := newLockHistory(), byteLock("a", 1, 0, Exclusive)
	h.granted(byteLock("b", 1, 0, Exclusive))
	for at := range uint64(maxGrantsPerFile) {
		h.granted(byteLock("b", 1, 1+at, Exclusive))
	}
	require.True(t, h.broken(held))
	for file := range block.Ino(3 * maxHistoryFiles) {
		h.granted(byteLock("b", 2+file, 0, Exclusive))
		require.True(t, h.broken(held))
	}
	require.LessOrEqual(t, len(h.recent)+len(h.older), 2*maxHistoryFiles)
}

// countAsDead ends a member's session, and keeps it from registering until the result is called.
func (c *cluster) countAsDead(m *member) (revive func()) {
	m.beating.Lock()
	c.inspect(func(master *Master) { master.endSession(master.sessions[m.cfg.Self.ID]) })
	m.mu.Lock()
	m.locksUntil = m.locksUntil.Add(-deadAfter) // a master would have waited for that
	m.mu.Unlock()
	return m.beating.Unlock
}

func TestALostLockIsReportedUntilItIsForgotten(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	b.mustLock(wholeFile(1, Exclusive))
	revive := c.countAsDead(b)
	a.mustLock(wholeFile(1, Exclusive))
	a.mustLock(wholeFile(1, Unlocked))
	revive()

	require.ErrorIs(t, b.CheckLocks(t.Context(), lockedFile), ErrLockLost)
	require.Equal(t, []LockOwner{{ID: 1}}, b.LostLocks(lockedFile))
	c.restartMaster()
	a.mustLock(wholeFile(1, Exclusive))
	b.ForgetLostLock(lockedFile, LockOwner{ID: 1})
	require.NoError(t, b.CheckLocks(t.Context(), lockedFile))
}

func TestALockThatWasTakenInAnEarlierTermIsLost(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	b.mustLock(wholeFile(1, Exclusive))
	revive := c.countAsDead(b)
	a.mustLock(wholeFile(1, Exclusive))
	a.mustLock(wholeFile(1, Unlocked))
	c.restartMaster()
	revive()
	require.ErrorIs(t, b.CheckLocks(t.Context(), lockedFile), ErrLockLost)

	b.ForgetLostLock(lockedFile, LockOwner{ID: 1})
	b.mustLock(wholeFile(2, Exclusive))
	require.NoError(t, b.Reclaim(t.Context())) // hears how far the catalog has got
	c.restartMaster()
	require.ErrorIs(t, a.SetLock(t.Context(), wholeFile(1, Exclusive), false, 0), block.ErrLocked, "that absence is over")
}

package master

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

func TestUnlockThatARegistrationReportsKeepsItsGuard(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	claim := a.newClaim(a.put("database", "DISK_ONLY").File)
	_, _, err := a.Claims.Acquire(t.Context(), claim)
	require.NoError(t, err)
	lock := proto.Lock{File: claim.File, Owner: proto.LockOwner{Node: "a", ID: 1}, End: math.MaxInt64, Mode: proto.Exclusive}
	require.NoError(t, a.Locks.Set(t.Context(), lock, false, 0))

	// All of an unlock that comes before its call, which then waits for a link.
	claim.Guards = true
	a.Claims.Update(claim)
	unlock := lock
	unlock.Mode = proto.Unlocked
	a.isolated.Store(true)
	a.Reregister()
	require.ErrorIs(t, a.Locks.Set(impatient(t), unlock, false, 0), block.ErrInterrupted)
	a.isolated.Store(false)
	a.registerAndWait()

	require.ErrorIs(t, b.Locks.Set(t.Context(), lock, false, 0), block.ErrLocked)
	require.NoError(t, a.Claims.Release(t.Context(), claim, false))
	require.NoError(t, b.Locks.Set(t.Context(), lock, false, 0))
}

func TestALockThatLingersIsGivenTimeToGo(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	lock := proto.Lock{File: a.put("file", "DISK_ONLY").File, Mode: proto.Exclusive, FreedAfterClose: true}
	require.NoError(t, a.Locks.Set(t.Context(), lock, false, 0))
	asked := time.Now()
	require.ErrorIs(t, b.Locks.Set(t.Context(), lock, false, 0), block.ErrLocked)
	require.GreaterOrEqual(t, time.Since(asked), lingerWait)
}

package master

import (
	"context"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/locks"
	"github.com/blockfs/blockfs/master/proto"
)

const lockedFile = 2

func wholeFile(owner uint64, mode proto.LockMode) proto.Lock {
	return proto.Lock{File: lockedFile, Owner: proto.LockOwner{ID: owner}, End: math.MaxInt64, Mode: mode}
}

func (m *member) mustLock(lock proto.Lock) {
	m.t.Helper()
	require.NoError(m.t, m.Locks.Set(m.t.Context(), lock, false, 0))
}

func (c *cluster) queuedLocks() (count int) {
	c.inspect(func(l *Leader) { count = l.locker.locks.Waiting() })
	return count
}

// queueFor returns once the master has queued a request. The channel gets its outcome.
func (c *cluster) queueFor(ctx context.Context, m *member, lock proto.Lock) <-chan error {
	before, outcome := c.queuedLocks(), make(chan error, 1)
	go func() { outcome <- m.Locks.Set(ctx, lock, true, 0) }()
	eventually(c.t, "the request is queued", func() bool { return c.queuedLocks() > before })
	return outcome
}

func TestALockGoesToItsWaitersInOrderOfArrival(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	members := []*member{c.join("a"), c.join("b")}
	members[0].mustLock(wholeFile(0, proto.Exclusive))
	var outcomes []<-chan error
	for owner := range uint64(6) {
		outcomes = append(outcomes, c.queueFor(t.Context(), members[(owner+1)%2], wholeFile(owner+1, proto.Exclusive)))
	}
	for owner, next := range outcomes {
		holder := members[owner%2]
		holder.mustLock(wholeFile(uint64(owner), proto.Unlocked))
		require.ErrorIs(t, holder.Locks.Set(t.Context(), wholeFile(99, proto.Exclusive), false, 0), block.ErrLocked, "a newcomer does not overtake")
		require.NoError(t, <-next)
	}
}

func TestAllSharedWaitersGetALock(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	a.mustLock(wholeFile(0, proto.Exclusive))
	var outcomes []<-chan error
	for owner := range uint64(3 * locks.MaxHandOvers) {
		outcomes = append(outcomes, c.queueFor(t.Context(), b, wholeFile(owner, proto.Shared)))
	}
	a.mustLock(wholeFile(0, proto.Shared))
	for _, outcome := range outcomes {
		require.NoError(t, <-outcome)
	}
}

func TestAnUpgradeDoesNotQueueBehindARequestThatItBlocks(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a := c.join("a")
	a.mustLock(wholeFile(1, proto.Shared))
	a.mustLock(wholeFile(2, proto.Shared))
	first := c.queueFor(t.Context(), a, wholeFile(3, proto.Exclusive))
	upgrade := c.queueFor(t.Context(), a, wholeFile(2, proto.Exclusive))
	a.mustLock(wholeFile(1, proto.Unlocked))
	require.NoError(t, <-upgrade)
	a.mustLock(wholeFile(2, proto.Unlocked))
	require.NoError(t, <-first)
}

func TestWaitersLeaveWhenInterruptedAndOutlastTheMaster(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	a.mustLock(wholeFile(1, proto.Exclusive))
	ctx, interrupt := context.WithCancel(t.Context())
	interrupted, patient := c.queueFor(ctx, b, wholeFile(2, proto.Exclusive)), c.queueFor(t.Context(), b, wholeFile(3, proto.Exclusive))
	interrupt()
	require.ErrorIs(t, <-interrupted, block.ErrInterrupted)
	require.Equal(t, 1, c.queuedLocks())

	c.restartMaster()
	a.mustLock(wholeFile(1, proto.Unlocked))
	require.NoError(t, <-patient)
	require.Zero(t, c.queuedLocks())
}

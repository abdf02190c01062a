package master

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

func TestTheJournalIsNeverUsedUnderTheMutex(t *testing.T) {
	l := newBareLeader(t, "a", "away")
	a := l.join("a")
	l.takeover.advance(2*proto.DeadAfter, "")
	uses := 0
	l.fake.during = func() {
		require.True(t, l.term.mu.TryLock())
		l.term.mu.Unlock()
		uses++
	}
	l.put(a, "x")                                                                          // three writes
	_, err := l.locker.lock(a, proto.LockRequest{Lock: proto.Lock{Mode: proto.Exclusive}}) // a write and a sync, for the absence
	require.NoError(t, err)
	require.NoError(t, l.remove(a, "x"))
	require.NoError(t, l.collector.collect())
	require.Equal(t, 7, uses)
}

func TestNoLeaseIsGrantedOnANameWhileItChanges(t *testing.T) {
	l := newBareLeader(t, "a", "b")
	a, b := l.join("a"), l.join("b")
	l.put(a, "x")
	l.fake.during = func() {
		info := l.lookup(b, "x")
		require.NotNil(t, info.Entry)
		require.False(t, info.Leased)
		require.True(t, l.lookup(b, "other").Leased)
	}
	require.NoError(t, l.remove(a, "x"))
	require.True(t, l.lookup(b, "x").Leased)
}

func TestNothingIsGrantedToACallWhoseEpochHasEnded(t *testing.T) {
	l := newBareLeader(t, "a")
	stale := l.join("a")
	l.put(stale, "x")
	l.register("a")

	require.False(t, l.lookup(stale, "x").Leased)
	_, err := l.reader.list(stale, proto.ListRequest{Dir: block.Root})
	require.ErrorIs(t, err, block.ErrUnregistered)
	_, _, err = l.claimNew(stale, "y")
	require.ErrorIs(t, err, block.ErrUnregistered)
	_, err = l.locker.lock(stale, proto.LockRequest{Lock: proto.Lock{Mode: proto.Exclusive}})
	require.ErrorIs(t, err, block.ErrUnregistered)
	_, err = l.heartbeats.heartbeat(stale, proto.HeartbeatRequest{})
	require.ErrorIs(t, err, block.ErrUnregistered)
	require.ErrorIs(t, l.remove(stale, "x"), block.ErrUnregistered)
}

func TestAFileWhoseClaimEndsWhileItIsCreatedIsRemoved(t *testing.T) {
	l := newBareLeader(t, "a")
	a := l.join("a")
	l.fake.during = func() {
		l.fake.during = nil
		a = l.join("a") // it lists no claim
		l.cleaner.cleanQueued()
	}
	_, reply, err := l.claimNew(a, "x")
	require.NoError(t, err)
	require.False(t, reply.Names[0].Leased)
	l.cleaner.cleanQueued()
	require.Nil(t, l.lookup(a, "x").Entry)
}

func TestAWriteWithAnUnknownOutcomeEndsTheTerm(t *testing.T) {
	l := newBareLeader(t, "a")
	a := l.join("a")
	l.put(a, "x")
	l.fake.failure = block.ErrUnreachable
	require.ErrorIs(t, l.remove(a, "x"), block.ErrUnreachable)
	require.True(t, l.term.over())
	require.ErrorIs(t, a.Check(), block.ErrUnregistered)
}

func TestAReplicaOnDiskIsDroppedOnlyAfterItsRemovalIsSynced(t *testing.T) {
	l := newBareLeader(t, "a")
	a := l.join("a")
	early, late := l.put(a, "early"), l.put(a, "late")
	require.NoError(t, l.remove(a, "early"))
	require.Empty(t, l.report(a, early, late).Drop)

	l.fake.during = func() {
		l.fake.during = nil
		require.NoError(t, l.remove(a, "late")) // the sync may not cover this
	}
	require.NoError(t, l.collector.collect())
	require.Equal(t, []block.VersionID{early.Version}, l.liveness.locations.Orders("a").Drop)
}

func TestRenewingAClaimKeepsItsGuardThroughout(t *testing.T) {
	l := newBareLeader(t, "a", "b")
	a, b := l.join("a"), l.join("b")
	claim, _, err := l.claimNew(a, "x")
	require.NoError(t, err)
	lock := proto.Lock{File: claim.File}
	_, err = l.locker.lock(a, proto.LockRequest{Lock: lock, GuardClaim: claim.ID})
	require.NoError(t, err)
	lock.Mode = proto.Exclusive
	_, err = l.locker.lock(b, proto.LockRequest{Lock: lock, Wait: true, Ticket: 1})
	require.ErrorIs(t, err, block.ErrLocked)

	claim.Guards, claim.Version = true, block.VersionID(l.newID())
	_, err = l.claimer.claim(a, proto.ClaimRequest{Claim: claim})
	require.NoError(t, err)
	require.Equal(t, 1, l.locker.locks.Waiting())
	l.register("a") // it lists no claim
	require.Zero(t, l.locker.locks.Waiting())
}

func TestAnEarlierRunThatRenewsItsLeaseIsNotReplaced(t *testing.T) {
	l := newBareLeader(t, "a")
	running := l.join("a")
	next := proto.RegisterRequest{Node: block.Node{ID: "a", Name: "a", Run: 2}, Attempt: int64(l.newID())}
	_, _, err := l.registrar.startEpoch(next, earlierRun{session: running.Session})
	require.ErrorIs(t, err, block.ErrBusy)
	require.NoError(t, running.Check())

	_, _, err = l.registrar.startEpoch(next, earlierRun{session: running.Session, exited: true})
	require.NoError(t, err)
	require.True(t, running.Ended())
}

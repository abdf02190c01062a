package client

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/bootclock"
	"github.com/blockfs/blockfs/master/proto"
)

const lockedFile = 2

func byteRange(owner uint64, mode proto.LockMode, start, end uint64) proto.Lock {
	return proto.Lock{File: lockedFile, Owner: proto.LockOwner{Node: "a", ID: owner}, Start: start, End: end, Mode: mode}
}

func TestOnlyAPureDowngradeIsRecordedBeforeItsCall(t *testing.T) {
	h := newHeldLocks()
	h.set(byteRange(1, proto.Exclusive, 0, 9))
	require.False(t, h.tryDowngrade(byteRange(1, proto.Shared, 0, 10)))
	require.False(t, h.tryDowngrade(byteRange(2, proto.Shared, 0, 9)))
	require.False(t, h.tryDowngrade(byteRange(1, proto.Exclusive, 0, 9)))
	require.True(t, h.tryDowngrade(byteRange(1, proto.Shared, 0, 9)))
	require.Equal(t, []proto.Lock{byteRange(1, proto.Shared, 0, 9)}, h.all())
}

func TestLocksAreValidUnderALeaseUntilTheLeaderRefusesOne(t *testing.T) {
	h, later := newHeldLocks(), bootclock.Now().Add(time.Hour)
	require.Equal(t, locksValid, h.state(lockedFile))
	kept, refused := byteRange(1, proto.Shared, 0, 0), byteRange(2, proto.Shared, 0, 0)
	h.set(kept)
	h.set(refused)
	require.Equal(t, locksUnconfirmed, h.state(lockedFile))
	require.True(t, h.mayHaveLost())

	for range 2 { // the leader repeats itself until it knows that the node has heard
		h.renew(later, []proto.LockHolder{refused.Holder()})
	}
	require.Equal(t, locksLost, h.state(lockedFile))
	require.Equal(t, []proto.LockOwner{{ID: 2}}, h.lostOwners(lockedFile))
	require.Equal(t, []proto.Lock{kept}, h.all())

	h.forgetLost(lockedFile, proto.LockOwner{ID: 2})
	require.Equal(t, locksValid, h.state(lockedFile))
	require.False(t, h.mayHaveLost())
}

package master

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/bootclock"
	"github.com/blockfs/blockfs/master/proto"
)

// This test is not parallel, since it moves the whole process's clock.
func TestASuspendEndsTheLease(t *testing.T) {
	a := newCluster(t).join("a")
	a.put("x", "DISK_ONLY")
	a.mustLock(wholeFile(1, proto.Exclusive))
	a.lease("x")
	a.stopHeartbeats() // no heartbeat has been sent since the machine woke
	bootclock.Step(proto.LeaseDuration)

	_, cached := a.Names.Peek(inRoot("x"))
	require.False(t, cached)
	view, err := a.Names.Lookup(t.Context(), inRoot("x"))
	require.NoError(t, err)
	require.Zero(t, view.Until, "the kernel may not keep it either")
	require.True(t, a.Locks.MayHaveLost())
}

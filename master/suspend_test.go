package master

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/bootclock"
)

// This test is not parallel, since it moves the whole process's clock.
func TestASuspendEndsTheLease(t *testing.T) {
	a := newCluster(t).join("a")
	a.put("x", "DISK_ONLY")
	a.mustLock(wholeFile(1, Exclusive))
	a.lease("x")
	a.beating.Lock() // no heartbeat has been sent since the machine woke
	defer a.beating.Unlock()
	bootclock.Step(leaseTerm)

	_, cached := a.Peek(inRoot("x"))
	require.False(t, cached)
	view, err := a.Lookup(t.Context(), inRoot("x"))
	require.NoError(t, err)
	require.Zero(t, view.Until, "the kernel may not keep it either")
	_, err = a.List(t.Context(), block.Root)
	require.NoError(t, err)
	_, _, listed := a.cache.list(block.Root)
	require.False(t, listed)
	known, _ := a.lockState(lockedFile)
	require.False(t, known, "the lock may have been lost")
}

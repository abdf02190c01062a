package journal

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAnswerWaitsWhileALargeSnapshotIsLoaded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, durable := &receiver{health: newHealth()}, make(chan struct{})
		time.AfterFunc(snapshotTimeout/2, func() { close(durable) })
		require.NoError(t, r.awaitDisk(durable))
	})
}

func TestAnswerDoesNotWaitForAHungDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &receiver{health: newHealth()}
		began := r.health.disk.begin()
		require.ErrorIs(t, r.awaitDisk(make(chan struct{})), errDiskHung)
		require.LessOrEqual(t, time.Since(began), maxDiskCall+waitPoll)
	})
}

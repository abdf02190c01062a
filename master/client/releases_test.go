package client

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// burst is a releaseQueue that has just had a put, and the releases that it has sent alone.
func burst() (*releaseQueue, chan proto.Release) {
	sent := make(chan proto.Release, 8)
	q := newReleaseQueue(newHeldClaims(), func(r proto.Release) { sent <- r })
	q.putEnded(0)
	return q, sent
}

var (
	putClaim = proto.Claim{ID: 1, File: 2, Version: 3}
	putName  = catalog.Key{Dir: block.Root, Name: "x"}
)

func TestAReleaseWaitsOnlyInABurstAndOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, sent := burst()
		q.expect(putClaim, putName)
		require.True(t, q.add(putClaim))
		synctest.Wait()
		require.Empty(t, sent)
		time.Sleep(minLinger)
		synctest.Wait()
		require.Len(t, sent, 1)

		q.expect(putClaim, putName)
		require.False(t, q.add(putClaim))
	})
}

func TestAReleaseWaitsLongerWhileCallsAreSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, sent := burst()
		q.putEnded(time.Hour)
		time.Sleep(minLinger)
		q.expect(putClaim, putName)
		began := time.Now()
		require.True(t, q.add(putClaim))
		<-sent
		require.Equal(t, maxLinger, time.Since(began))
	})
}

func TestAReleaseIsSentAloneIfThePutThatCarriedItFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, sent := burst()
		q.expect(putClaim, putName)
		require.Empty(t, q.take(), "its file is still open")
		q.add(putClaim)
		taken := q.take()
		require.Len(t, taken, 1)
		time.Sleep(2 * minLinger)
		require.Empty(t, sent)

		q.carried(nil, taken, block.ErrExists)
		require.Equal(t, releaseOf(putClaim), <-sent)
	})
}

func TestAReleaseDoesNotWaitOnceItsFileIsWanted(t *testing.T) {
	for _, key := range []catalog.Key{putName, catalog.Self(putClaim.File), catalog.Everything(block.Root)} {
		synctest.Test(t, func(t *testing.T) {
			q, sent := burst()
			q.expect(putClaim, putName)
			require.False(t, q.hurry([]catalog.Key{key}))
			require.False(t, q.add(putClaim))

			q.expect(putClaim, putName)
			q.add(putClaim)
			require.False(t, q.hurry([]catalog.Key{{Dir: block.Root, Name: "other"}}))
			began := time.Now()
			require.True(t, q.hurry([]catalog.Key{key}))
			require.Len(t, sent, 1)
			require.Zero(t, time.Since(began))
		})
	}
}

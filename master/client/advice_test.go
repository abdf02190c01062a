package client

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

func TestABurstOfPutsKeepsToOnePeerForAWhile(t *testing.T) {
	two, err := block.ParseLevel("DISK_ONLY_2")
	require.NoError(t, err)
	three, err := block.ParseLevel("DISK_ONLY_3")
	require.NoError(t, err)
	synctest.Test(t, func(t *testing.T) {
		var c creates
		peerAfter := func(level block.Level, suggested string) string {
			c.noteAdvice(level, []block.Node{{Name: suggested}})
			return c.advice.Load().peers[0].Name
		}
		require.Equal(t, "a", peerAfter(two, "a"))
		time.Sleep(samePeersFor)
		require.Equal(t, "a", peerAfter(two, "b"))
		time.Sleep(time.Millisecond)
		require.Equal(t, "c", peerAfter(two, "c"))
		require.Equal(t, "d", peerAfter(three, "d"))
	})
}

package master

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

func TestSecondRunOfANodeIsRefusedWhileTheFirstRenewsItsLease(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	lock := proto.Lock{File: a.put("x", "DISK_ONLY").File, End: math.MaxInt64, Mode: proto.Exclusive}
	require.NoError(t, b.Locks.Set(t.Context(), lock, false, 0))

	second := block.Node{ID: "b", Run: 2, Name: "copy"}
	_, err := c.connect(second, 0)
	require.ErrorContains(t, err, `node "b", which is running`)
	require.ErrorIs(t, a.Locks.Set(t.Context(), lock, false, 0), block.ErrLocked)

	b.fallSilent()
	_, err = c.connect(second, 0)
	require.NoError(t, err)
}

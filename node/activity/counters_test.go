package activity_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node/activity"
	"github.com/blockfs/blockfs/node/internal/storetest"
)

func TestLoadShowsEachCounter(t *testing.T) {
	c := activity.New()
	c.AddWritten(1)
	c.AddWritten(2)
	c.AddHit(activity.Memory, 10)
	c.AddHit(activity.Disk, 20)
	c.AddHit(activity.Remote, 30)
	c.AddSent(4)
	c.AddReceived(5)
	c.AddError()
	got := c.Load(storetest.Open(t, 1<<20)).Activity
	one := func(bytes int64) block.Count { return block.Count{Blocks: 1, Bytes: bytes} }
	require.Equal(t, block.Activity{
		Uptime: got.Uptime, Written: block.Count{Blocks: 2, Bytes: 3},
		Hits: block.Hits{Memory: one(10), Disk: one(20), Remote: one(30)}, Sent: 4, Received: 5, Errors: 1,
	}, got)
}

package master

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

func TestAnExtraReplicaIsDroppedOnlyOnceAnotherHasBeenChecked(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	var readable atomic.Bool
	for _, m := range []*member{a, b} {
		proto.AddReplicasCall.Handle(m.endpoint, func(req proto.AddReplicasRequest) ([]proto.ReplicaResult, error) {
			if !readable.Load() {
				return nil, block.ErrIO
			}
			return make([]proto.ReplicaResult, len(req.Replicas)), nil
		})
	}
	id := a.put("x", "DISK_ONLY").Version
	b.copies.Set(block.Copy{Version: id, Tiers: block.Disk})
	eventually(t, "a round of checks fails", func() (stuck bool) {
		c.inspect(func(l *Leader) { n := l.repairer.needs.Get(id); stuck = n != nil && n.Stuck() })
		return stuck
	})
	require.True(t, a.copies.Has(id) && b.copies.Has(id))

	readable.Store(true)
	require.NoError(t, a.Admin.RepairNow(t.Context()))
	eventually(t, "one replica is left", func() bool { return len(a.holdersOf(id)) == 1 })
	require.NotEqual(t, a.copies.Has(id), b.copies.Has(id))
}

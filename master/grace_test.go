package master

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

func TestGraceEndsWhenTheNodeIsBackWithoutItsReplica(t *testing.T) {
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	version := a.put("rdd_1_1", "DISK_ONLY_2").Version
	inGrace := func() (waits bool) {
		c.inspect(func(l *Leader) {
			n := l.repairer.needs.Get(version)
			waits = n != nil && !n.Assigned() && !l.repairer.needs.IsDue(n, time.Now())
		})
		return waits
	}
	require.NoError(t, addReplicaTo(b.copies, proto.ReplicaRequest{Version: block.Version{ID: version}}))
	b.Copies.Report()
	eventually(t, "no repair is left", func() (idle bool) {
		c.inspect(func(l *Leader) { idle = l.repairer.needs.Get(version) == nil && !l.repairer.needs.Surveying() })
		return idle
	})

	b.leave()
	require.True(t, inGrace(), "the node may be restarting")
	b = c.join("b")
	assert.False(t, inGrace())
	eventually(t, "the replica is made again", func() bool { return b.copies.Has(version) })
}

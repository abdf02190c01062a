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
	inGrace := func() bool {
		m := c.server.master.Load()
		m.mu.Lock()
		defer m.mu.Unlock()
		n := m.needs[version]
		return n != nil && !m.isDue(n, time.Now())
	}
	require.NoError(t, adoptInto(b.copies, proto.ReplicaRequest{Version: block.Version{ID: version}}))
	b.Report()
	eventually(t, "no repair is left", func() bool {
		m := c.server.master.Load()
		m.mu.Lock()
		defer m.mu.Unlock()
		return len(m.needs) == 0 && m.survey == nil && !m.surveying
	})

	b.leave()
	require.True(t, inGrace(), "the node may be restarting")
	b = c.join("b")
	assert.False(t, inGrace())
	eventually(t, "the replica is made again", func() bool { return b.copies.Has(version) })
}

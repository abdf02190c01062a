package master

import (
	"fmt"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/heap"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// bareMaster has no journal and no workers, and awaits the report of one node.
func bareMaster(t *testing.T) (*Master, *session) {
	m := &Master{
		catalog: catalog.New(), life: t.Context(), roster: newRoster(), holders: newHolders(),
		sessions: map[block.NodeID]*session{}, untidy: map[block.Ino]struct{}{},
	}
	require.NoError(t, m.catalog.Apply(catalog.NewTxn(0, catalog.Op{Start: &catalog.Start{Node: "a"}})).Err)
	m.takeover = newTakeover(m.catalog.Nodes())
	s := m.newSession(block.Node{ID: "a"})
	s.epoch = 1
	s.doubtHoldings()
	return m, s
}

// fill puts small blocks on a node, with ids and times as long as real ones.
func (m *Master) fill(t *testing.T, s *session, blocks int, level block.Level) (ids []block.VersionID) {
	now := time.Now().UnixNano()
	for i := range blocks {
		ino := block.Ino(1<<catalog.RunShift + 5*i)
		v := block.Version{ID: block.VersionID(ino + 1), Level: level, Size: 6000, Sums: block.MakeSums(6000)}
		for _, op := range []catalog.Op{
			{Create: &catalog.Create{At: inRoot(fmt.Sprint("rdd_3_", 700_000+i)), Ino: ino, Mode: syscall.S_IFREG | 0o644, UID: 1000, GID: 1000}},
			{Prepare: &catalog.Prepare{Ino: ino, Pending: catalog.Pending{Version: v, Mtime: now}}},
			{Settle: &catalog.Settle{Ino: ino, Version: v.ID, Publish: true}},
		} {
			now += int64(time.Millisecond)
			require.NoError(t, m.catalog.Apply(&catalog.Txn{Time: now, Ops: []catalog.Op{op}}).Err)
		}
		m.record(s, block.Copy{Version: v.ID, Tiers: block.Memory})
		ids = append(ids, v.ID)
	}
	return ids
}

// It is not parallel, since it measures the whole heap.
func TestABlockTakesLittleMemory(t *testing.T) {
	const blocks, maxBytes = 1 << 15, 330 // maps are as empty as they get, as at a million
	m, s := bareMaster(t)
	before := heap.Live()
	m.fill(t, s, blocks, block.DefaultLevel)
	size := (heap.Live() - before) / blocks
	runtime.KeepAlive(m)
	t.Log(size, "bytes a block")
	require.LessOrEqual(t, size, maxBytes)
}

func TestADeadNodesCopiesGoAtOnceAndAreForgottenInBatches(t *testing.T) {
	t.Parallel()
	level, err := block.ParseLevel("MEMORY_ONLY")
	require.NoError(t, err)
	m, s := bareMaster(t)
	ids := m.fill(t, s, maxRemovedAtOnce+100, level)
	m.endSession(s)
	require.Len(t, m.untidy, maxRemovedAtOnce)
	for _, id := range ids {
		require.Empty(t, m.holderIDs(id))
	}

	var kept block.VersionID // by the node's next run, before the last is forgotten
	for kept = range s.holdings {
		break
	}
	next := m.newSession(s.node)
	next.doubtHoldings()
	m.record(next, block.Copy{Version: kept, Tiers: block.Memory})
	m.clearDeparted()
	require.Len(t, m.untidy, len(ids)-1)
	require.Equal(t, map[block.VersionID]*session{kept: next}, m.holders.first)
	require.Empty(t, m.holders.others)
	require.Empty(t, m.departed)
}

func TestATakeoverWaitsForALongReportButNotForEver(t *testing.T) {
	t.Parallel()
	m, _ := bareMaster(t)
	require.False(t, m.advanceTakeover(2*proto.DeadAfter))
	require.True(t, isClosed(m.open))
	require.True(t, m.advanceTakeover(proto.ScanTimeout))

	m, s := bareMaster(t)
	s.silence = 2 * proto.LeaseTerm
	require.True(t, m.advanceTakeover(2*proto.DeadAfter), "the report has stopped")
}

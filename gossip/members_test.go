package gossip

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

func runOf(id string, started int64) run {
	return run{Node: block.Node{ID: block.NodeID(id), Run: uint64(started), Addr: id + ":1"}, Started: started}
}

func TestOnlyTheLatestRunCounts(t *testing.T) {
	r := newMemberTable(runOf("self", 2))
	older, newer := runOf("a", 1), runOf("a", 2)
	r.join(runOf("self", 3))
	r.join(older)
	r.join(newer)
	r.leave(newer)
	r.leave(older)
	r.leave(runOf("self", 2))
	require.Equal(t, []change{{older.Node, true}, {newer.Node, true}, {newer.Node, false}}, r.changes.take())
	require.Equal(t, []block.Node{runOf("self", 2).Node}, r.members())
}

func TestOldNewsIsNoChange(t *testing.T) {
	r := newMemberTable(runOf("self", 1))
	older, newer := runOf("a", 1), runOf("a", 2)
	r.join(newer)
	r.join(older)
	r.leave(older)
	r.leave(newer)
	require.Equal(t, []change{{newer.Node, true}, {newer.Node, false}}, r.changes.take())
}

func TestAClockSetBackOnlyDelaysARestart(t *testing.T) {
	r := newMemberTable(runOf("self", 1))
	before, after := runOf("a", 2), runOf("a", 1)
	r.join(before)
	r.join(after)
	r.leave(before)
	require.Equal(t, []change{{before.Node, true}, {after.Node, true}}, r.changes.take())
}

func TestMissingAddresses(t *testing.T) {
	r := newMemberTable(runOf("self", 1))
	seeds := []string{"self:1", "seed:1"}
	r.join(runOf("a", 1))
	r.leave(runOf("a", 1))
	require.Equal(t, []string{"seed:1", "a:1"}, r.missingAddrs(seeds))
	r.join(runOf("a", 2))
	r.join(runOf("seed", 1))
	require.Empty(t, r.missingAddrs(seeds))

	for i := range 2 * maxDeparted {
		r.join(runOf(strconv.Itoa(i), 1))
		r.leave(runOf(strconv.Itoa(i), 1))
	}
	require.Len(t, r.missingAddrs(seeds), maxDeparted)
}

func TestABacklogKeepsEachNodesLatestChange(t *testing.T) {
	q := newChangeQueue()
	quiet, flapping := runOf("a", 1).Node, runOf("b", 1).Node
	q.add(change{quiet, true})
	for range maxBacklog {
		q.add(change{flapping, true})
		q.add(change{flapping, false})
	}
	backlog := q.take()
	require.LessOrEqual(t, len(backlog), maxBacklog)
	require.Equal(t, change{quiet, true}, backlog[0])
	require.Equal(t, change{flapping, false}, backlog[len(backlog)-1])
}

func TestTheOriginalIsAMemberAgainOnceItsCopyHasLeft(t *testing.T) {
	r := newMemberTable(runOf("self", 1))
	original, duplicate := runOf("a", 1), runOf("a", 2)
	duplicate.Addr = "elsewhere:1"
	r.join(original)
	r.join(duplicate)
	r.leave(duplicate)
	member, alive := r.member("a")
	require.True(t, alive)
	require.Equal(t, original.Node, member)
}

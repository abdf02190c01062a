package locations

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

var start = time.Unix(1000, 0)

func onDisk(id block.VersionID) block.Copy { return block.Copy{Version: id, Tiers: block.Disk} }

func tableOf(nodes ...block.NodeID) *Table {
	table := New()
	for _, node := range nodes {
		table.BeginReport(node)
	}
	return table
}

func (t *Table) stale(node block.NodeID, now time.Time) []block.VersionID {
	return slices.DeleteFunc(slices.Sorted(t.MaybeStale(node)), func(id block.VersionID) bool { return !t.IsStale(node, id, now) })
}

func TestTheTableMatchesASetOfCopiesForEachNode(t *testing.T) {
	type state int
	const reported, expected, unreported state = 1, 2, 3
	nodes := []block.NodeID{"a", "b", "c"}
	rapid.Check(t, func(t *rapid.T) {
		table := tableOf(nodes...)
		model := map[block.NodeID]map[block.VersionID]state{"a": {}, "b": {}, "c": {}}
		step := func(do func(block.NodeID, block.VersionID)) func(*rapid.T) {
			return func(t *rapid.T) {
				do(rapid.SampledFrom(nodes).Draw(t, "node"), block.VersionID(rapid.IntRange(1, 3).Draw(t, "version")))
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"record": step(func(node block.NodeID, id block.VersionID) {
				require.Equal(t, model[node][id] == 0, table.Record(node, onDisk(id)))
				model[node][id] = reported
			}),
			"expect": step(func(node block.NodeID, id block.VersionID) {
				if table.Expect(node, onDisk(id), start); model[node][id] == 0 {
					model[node][id] = expected
				}
			}),
			"remove": step(func(node block.NodeID, id block.VersionID) {
				require.Equal(t, model[node][id] != 0, table.Remove(node, id))
				delete(model[node], id)
			}),
			"register": step(func(node block.NodeID, _ block.VersionID) {
				table.BeginReport(node)
				for id, was := range model[node] {
					if was == reported {
						model[node][id] = unreported
					}
				}
			}),
			"restart": step(func(node block.NodeID, _ block.VersionID) {
				table.RemoveNode(node)
				table.BeginReport(node)
				clear(model[node])
			}),
			"sweep": func(t *rapid.T) { require.LessOrEqual(t, len(table.Sweep(2)), 2) },
			"": func(t *rapid.T) {
				holders := map[block.VersionID][]block.NodeID{}
				for node, copies := range model {
					var digest block.Digest
					var stale, overdue []block.VersionID
					for _, id := range slices.Sorted(maps.Keys(copies)) {
						holders[id] = append(holders[id], node)
						switch copies[id] {
						case reported:
							digest.Toggle(onDisk(id))
						case unreported:
							stale, overdue = append(stale, id), append(overdue, id)
						case expected:
							overdue = append(overdue, id)
						}
					}
					require.Equal(t, digest, table.Digest(node))
					require.Equal(t, len(stale), table.byNode[node].unreported)
					require.ElementsMatch(t, stale, table.stale(node, start.Add(reportWithin)))
					require.ElementsMatch(t, overdue, table.stale(node, start.Add(reportWithin+1)))
				}
				for id := range block.VersionID(4) {
					require.ElementsMatch(t, holders[id], table.Holders(id))
				}
			},
		})
	})
}

func TestARemovedNodeLeavesOnlyTheRecordOfWhatItHadOnDisk(t *testing.T) {
	table := tableOf("a", "b")
	table.Record("a", onDisk(1))
	table.Record("b", onDisk(1))
	table.Record("a", block.Copy{Version: 2, Tiers: block.Memory})
	table.RemoveNode("a")
	require.Empty(t, slices.Collect(table.On("a")))
	require.ElementsMatch(t, []block.VersionID{1, 2}, append(table.Sweep(1), table.Sweep(1)...))
	require.False(t, table.NeedsSweep())
	require.Equal(t, map[block.VersionID]*inventory{1: table.byNode["b"]}, table.holders.first)
	require.Empty(t, table.holders.others)

	require.Equal(t, OnDisk, table.WhileAway("a", 1))
	require.Equal(t, Absent, table.WhileAway("a", 2))
	table.ForgetAway("a")
	require.Equal(t, Unknown, table.WhileAway("a", 1))
}

func TestAnOrderIsRepeatedUntilItIsCarriedOut(t *testing.T) {
	table, pin := tableOf("a"), block.Pin{Version: 2, Pinned: true}
	for id := range block.VersionID(3) {
		table.Record("a", onDisk(id+1))
	}
	table.OrderDrop(1)
	require.True(t, table.ReviewPin(2, true))
	table.OrderPin(pin)
	table.OrderDrop(3)
	table.OrderSetAside("a", 3)
	table.Record("a", onDisk(3))
	require.Equal(t, proto.Orders{SetAside: []block.VersionID{3}}, table.Orders("a"), "it must not be dropped first")

	table.Remove("a", 3)
	for range 2 {
		require.Equal(t, proto.Orders{Drop: []block.VersionID{1}, Pin: []block.Pin{pin}}, table.Orders("a"))
	}
	table.Remove("a", 1)
	require.False(t, table.ReviewPin(2, false), "the pin is no longer wanted")
	require.Zero(t, table.Orders("a"))
}

func TestOrdersFitInAReply(t *testing.T) {
	table := tableOf("a")
	for id := range block.VersionID(proto.MaxCopiesPerCall + 1) {
		table.Record("a", onDisk(id))
		table.OrderDrop(id)
	}
	table.OrderPin(block.Pin{Version: 1, Pinned: true})
	require.Equal(t, proto.MaxCopiesPerCall, table.Orders("a").Count())
}

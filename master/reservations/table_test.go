package reservations

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

var (
	x, y, whole = catalog.Key{Dir: 5, Name: "x"}, catalog.Key{Dir: 5, Name: "y"}, catalog.Everything(5)
	start       = time.Unix(1000, 0)
)

func TestReservationsOfTwoNodesNeverOverlap(t *testing.T) {
	table := New()
	name := table.Grant("a", x)
	require.False(t, table.Free("b", x, start))
	require.False(t, table.Free("b", whole, start))
	require.True(t, table.Free("b", y, start))
	require.True(t, table.Free("a", whole, start))
	require.Equal(t, []string{"x"}, table.NamesIn(5, "b"))

	all := table.Grant("a", whole)
	require.False(t, table.Free("b", y, start))
	require.True(t, table.Free("b", catalog.Everything(6), start))
	require.ElementsMatch(t, []proto.Reservation{name, all}, table.Recall(nil, x, "b")["a"])
	require.Equal(t, Recalls{"a": {all}}, table.Recall(nil, y, "b"))
	require.Nil(t, table.Recall(nil, whole, "a"))
}

func TestAReleaseDoesNotEndALaterGrant(t *testing.T) {
	table := New()
	first, second := table.Grant("a", x), table.Grant("a", x)
	table.Release("a", first)
	table.Release("b", second)
	require.Equal(t, 1, table.Count("a"))
	table.Release("a", second)
	require.Zero(t, table.Count("a"))
	require.Empty(t, table.byDir)
}

func TestNothingIsFreeUnderAnotherNodesChange(t *testing.T) {
	table := New()
	table.BeginChange("a", []catalog.Key{x})
	require.False(t, table.Free("b", x, start))
	require.False(t, table.Free("b", whole, start))
	require.True(t, table.Free("b", y, start))
	require.True(t, table.Free("a", whole, start))
	table.EndChange("a", []catalog.Key{x})
	require.True(t, table.Free("b", whole, start))
	require.Empty(t, table.changes)
}

func TestASharedDirectoryIsReservedOnlyByName(t *testing.T) {
	table := New()
	table.Share(5, start)
	require.False(t, table.Free("a", whole, start))
	require.True(t, table.Free("a", x, start))
	require.True(t, table.Free("a", whole, start.Add(sharedFor)))
	table.Expire(start.Add(sharedFor))
	require.Empty(t, table.sharedUntil)
}

func TestRestoreLeavesOutWhatAnotherNodeHasReserved(t *testing.T) {
	table := New()
	table.Grant("a", catalog.Everything(6))
	table.Grant("b", x)
	table.Restore("a", []catalog.Key{x, y})
	require.Equal(t, 1, table.Count("a"))
	require.Equal(t, Recalls{"a": {{Key: y}}}, table.Recall(nil, whole, "b"))
}

func TestOnlyALiveRunsLaterVersionsMayBeUnsent(t *testing.T) {
	const from = block.VersionID(3<<catalog.RunShift + 10)
	table := New()
	table.Report("a", proto.ReservationReport{UnsentFrom: from})
	require.True(t, table.MayBeUnsent(from))
	require.False(t, table.MayBeUnsent(from-1))
	require.False(t, table.MayBeUnsent(4<<catalog.RunShift))
	table.RemoveNode("a")
	require.False(t, table.MayBeUnsent(from))
}

package leases

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

func nameIn(dir block.Ino, name string) catalog.Key { return catalog.Key{Dir: dir, Name: name} }

func (t *Table) mayCache(key catalog.Key, parts Parts) []block.NodeID {
	return slices.Sorted(maps.Keys(t.Revoke(nil, key, parts, "")))
}

// revokeFromA revokes a name from the node "a", which gives an answer.
func (t *Table) revokeFromA(key catalog.Key, parts Parts, reply proto.RevokeReply) {
	t.Confirm(t.Revoke(nil, key, parts, "")["a"], reply)
}

// released is the reply of a node that gives up directory 1.
func released(kept ...string) proto.RevokeReply {
	return proto.RevokeReply{Released: []proto.ReleasedDir{{Dir: 1, Kept: kept}}}
}

func TestANameIsRevokedFromTheOtherNodesThatWereToldOfIt(t *testing.T) {
	table, x, y := New(), nameIn(1, "x"), nameIn(2, "y")
	table.Grant("caller", x, Whole)
	table.Grant("a", x, Whole)
	table.GrantAbsent("a", y)
	table.Grant("b", nameIn(1, "other"), Whole)
	table.GrantListing("c", 2)
	all := table.Revoke(table.Revoke(nil, x, Whole, "caller"), y, Whole, "caller")
	require.Len(t, all, 2)
	require.Equal(t, []proto.RevokedName{{Key: x}, {Key: y}}, all["a"].Names)
	require.Equal(t, []proto.RevokedName{{Key: y}}, all["c"].Names)
	require.Nil(t, table.Revoke(nil, nameIn(1, "other"), Whole, "b"))
	require.Equal(t, []block.NodeID{"a", "b", "caller"}, table.mayCache(catalog.Everything(1), Whole))
}

func TestAConfirmedRevocationHoldsUntilThatNameIsGrantedAgain(t *testing.T) {
	table, x, y := New(), nameIn(1, "x"), nameIn(1, "y")
	table.GrantListing("a", 1)
	table.Grant("a", x, Whole)
	r := table.Revoke(nil, x, Whole, "")["a"]
	require.NotEmpty(t, table.mayCache(x, Whole), "the node has not answered")
	table.Confirm(r, proto.RevokeReply{})
	table.Grant("a", y, Whole)
	require.Empty(t, table.mayCache(x, Whole))
	table.GrantListing("a", 1)
	require.NotEmpty(t, table.mayCache(x, Whole))

	table.revokeFromA(x, Whole, released())
	require.Empty(t, table.byDir)
	require.Empty(t, table.tracking)
	require.Zero(t, table.names)
}

func TestAGrantThatOvertakesARevocationKeepsItsLease(t *testing.T) {
	x, reply := nameIn(1, "x"), released()
	reply.Unlisted = []block.Ino{1}
	for name, grant := range map[string]func(*Table){
		"an entry":          func(table *Table) { table.Grant("a", x, Whole) },
		"an absent name":    func(table *Table) { table.GrantAbsent("a", x) },
		"a listing":         func(table *Table) { table.GrantListing("a", 1) },
		"in the next epoch": func(table *Table) { table.ReleaseAll("a"); table.Grant("a", x, Whole) },
		"no longer tracked": func(table *Table) {
			table.Grant("a", x, Whole)
			table.stopTracking(table.byDir[1][table.byNode["a"]])
		},
	} {
		table := New()
		table.Grant("a", x, Whole)
		r := table.Revoke(nil, x, Whole, "")["a"]
		grant(table)
		table.Confirm(r, reply)
		require.NotEmpty(t, table.mayCache(x, Whole), name)
	}
}

func TestTheNameAttributesAndTimesOfADirectoryAreLeasedApart(t *testing.T) {
	table, d := New(), nameIn(1, "d")
	table.Grant("a", d, Whole)
	table.Grant("a", d, Whole&^Times)
	r := table.Revoke(nil, d, Times, "")["a"]
	require.Equal(t, []proto.RevokedName{{Key: d, AttributesOnly: true}}, r.Names)
	table.Grant("a", d, Whole&^Times)
	table.Confirm(r, proto.RevokeReply{})
	require.Empty(t, table.mayCache(d, Times))

	table.revokeFromA(d, Attributes|Times, proto.RevokeReply{})
	require.Empty(t, table.mayCache(d, Attributes|Times))
	require.NotEmpty(t, table.mayCache(d, Whole), "the kernel still has the name")
}

func TestANodeCanGiveUpAListingOrAllButSomeNames(t *testing.T) {
	table, x, y, absent := New(), nameIn(1, "x"), nameIn(1, "y"), nameIn(1, "absent")
	table.GrantListing("a", 1)
	table.GrantAbsent("a", absent)
	table.Grant("a", x, Whole)
	table.Grant("a", y, Whole)
	table.revokeFromA(nameIn(1, "new"), Whole, proto.RevokeReply{Unlisted: []block.Ino{1}})
	require.Empty(t, table.mayCache(absent, Whole))
	require.NotEmpty(t, table.mayCache(y, Whole))

	table.revokeFromA(x, Whole, released("y"))
	require.Empty(t, table.mayCache(y, Attributes|Times))
	require.NotEmpty(t, table.mayCache(y, Whole))
}

func TestOthersKnowANameAbsentByALookupOrAListing(t *testing.T) {
	table, x, y, all := New(), nameIn(1, "x"), nameIn(1, "y"), catalog.Everything(1)
	known := func() []bool {
		return []bool{table.OthersMayKnowAbsent(x, "me"), table.OthersMayKnowAbsent(y, "me"), table.OthersMayKnowAbsent(all, "me")}
	}
	table.GrantListing("me", 1)
	table.Grant("a", nameIn(1, "present"), Whole)
	require.Equal(t, []bool{false, false, false}, known())
	table.GrantAbsent("a", x)
	require.Equal(t, []bool{true, false, true}, known())
	table.Grant("a", x, Whole)
	require.False(t, table.OthersMayKnowAbsent(all, "me"), "the node has made the name")
	table.GrantListing("a", 1)
	require.Equal(t, []bool{true, true, true}, known())
	table.ReleaseAll("a")
	require.Equal(t, []bool{false, false, false}, known())
}

func TestAbsentNamesAreTakenBackOnceOneOtherNodeHasTheDirectoryToItself(t *testing.T) {
	table, x := New(), nameIn(1, "x")
	table.GrantAbsent("a", nameIn(1, "awaited"))
	for i := range 2 * maxPasses {
		require.Nil(t, table.Revoke(nil, x, Whole, []block.NodeID{"b", "c"}[i%2]))
	}
	for range 2 {
		table.GrantAbsent("a", nameIn(1, "awaited"))
		for range maxPasses - 1 {
			require.Nil(t, table.Revoke(nil, x, Whole, "b"))
		}
	}
	r := table.Revoke(nil, x, Whole, "b")["a"]
	require.Equal(t, []block.Ino{1}, r.Unlist)
	table.Confirm(r, proto.RevokeReply{})
	require.False(t, table.OthersMayKnowAbsent(catalog.Everything(1), "b"))
}

func TestTimesAreRevokedFromANodeThatGetsThemAfterAChangeThatNeededNoRevocation(t *testing.T) {
	dir := &catalog.Entry{Dirent: catalog.Dirent{Parent: 1, Name: "d", Ino: 7}}
	for name, grant := range map[string]func(*Table){
		"by name": func(table *Table) { table.Grant("b", dir.Key(), Whole) },
		"by a lease that is no longer tracked": func(table *Table) {
			table.GrantAbsent("b", nameIn(1, "other"))
			table.stopTracking(table.byDir[1][table.byNode["b"]])
		},
	} {
		table := New()
		table.Grant("a", dir.Key(), Whole)
		require.Nil(t, table.RevokeTimes(nil, dir, "a"))
		require.Contains(t, table.RevokeTimes(nil, dir, "b"), block.NodeID("a"))
		grant(table)
		require.Contains(t, table.RevokeTimes(nil, dir, "a"), block.NodeID("b"), name)
	}
}

func TestALeaseRemembersOnlySoManyRevokedNames(t *testing.T) {
	table := New()
	table.GrantListing("a", 1)
	for i := range maxRevokedNames + 1 {
		table.revokeFromA(nameIn(1, fmt.Sprint(i)), Whole, proto.RevokeReply{})
	}
	require.NotEmpty(t, table.mayCache(nameIn(1, fmt.Sprint(maxRevokedNames)), Whole))
}

func TestALeaseWithTooManyNamesCoversThemAll(t *testing.T) {
	table := New()
	for i := range maxLeaseNames + 1 {
		table.GrantAbsent("a", nameIn(1, fmt.Sprint(i)))
	}
	require.Zero(t, table.names)
	require.NotEmpty(t, table.mayCache(nameIn(1, "0"), Whole))
	require.NotEmpty(t, table.mayCache(nameIn(1, "any"), Times))
	table.revokeFromA(nameIn(1, "any"), Whole, released())
	require.Empty(t, table.byDir)
}

func TestAFullTableStopsTrackingOneLeaseForEachNewName(t *testing.T) {
	table, x, y := New(), nameIn(1, "x"), nameIn(2, "y")
	table.Grant("a", x, Whole)
	table.names = maxNames
	table.Grant("a", y, Whole)
	require.Equal(t, maxNames, table.names)
	require.Len(t, table.tracking, 1)
	require.NotEmpty(t, table.mayCache(x, Whole))
	require.NotEmpty(t, table.mayCache(y, Whole))
}

func TestReleasedLeasesEndAtOnceAndAreFreedInBatches(t *testing.T) {
	table := New()
	for dir := range block.Ino(10) {
		table.Grant("a", nameIn(dir, "x"), Whole)
	}
	table.ReleaseAll("a")
	require.Empty(t, table.mayCache(nameIn(3, "x"), Whole))
	require.True(t, table.Sweep(4))
	require.Len(t, table.byDir, 6)

	table.Grant("a", nameIn(3, "x"), Whole)
	require.False(t, table.Sweep(6))
	require.Len(t, table.byDir, 1)
	require.NotEmpty(t, table.mayCache(nameIn(3, "x"), Whole))

	table.RemoveDir(3)
	require.False(t, table.HasDir(3))
	require.Zero(t, table.names)
}

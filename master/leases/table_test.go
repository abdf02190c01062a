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

func nameIn(dir block.Ino, name string) proto.RevokedName {
	return proto.RevokedName{Key: catalog.Key{Dir: dir, Name: name}}
}

func (t *Table) mayCache(name proto.RevokedName) []block.NodeID {
	return slices.Sorted(maps.Keys(t.Revoke(nil, name, "")))
}

func TestANameIsRevokedFromTheOtherNodesThatLeaseItsDirectory(t *testing.T) {
	table, x, y := New(), nameIn(1, "x"), nameIn(2, "y")
	table.Grant("caller", 1)
	table.Grant("a", 1)
	table.Grant("a", 2)
	table.Grant("b", 3)
	all := table.Revoke(table.Revoke(nil, x, "caller"), y, "caller")
	require.Len(t, all, 1)
	require.Equal(t, []proto.RevokedName{x, y}, all["a"].Names)
	require.Nil(t, table.Revoke(nil, nameIn(3, "z"), "b"))
}

func TestAConfirmedRevocationHoldsUntilTheNextGrant(t *testing.T) {
	table, x := New(), nameIn(1, "x")
	table.Grant("a", 1)
	r := table.Revoke(nil, x, "")["a"]
	require.NotEmpty(t, table.mayCache(x), "the node has not answered")
	table.Confirm(r, nil)
	require.Empty(t, table.mayCache(x))
	require.NotEmpty(t, table.mayCache(nameIn(1, "y")))
	table.Grant("a", 1)
	require.NotEmpty(t, table.mayCache(x))

	table.Confirm(table.Revoke(nil, x, "")["a"], []block.Ino{1})
	require.Empty(t, table.byDir)
}

func TestAGrantThatOvertakesARevocationKeepsItsLease(t *testing.T) {
	for name, between := range map[string]func(*Table){
		"in the same epoch": func(*Table) {},
		"in the next":       func(table *Table) { table.ReleaseAll("a") },
	} {
		table, x := New(), nameIn(1, "x")
		table.Grant("a", 1)
		r := table.Revoke(nil, x, "")["a"]
		between(table)
		table.Grant("a", 1)
		table.Confirm(r, []block.Ino{1})
		require.NotEmpty(t, table.mayCache(x), name)
	}
}

func TestALeaseRemembersOnlySoManyNames(t *testing.T) {
	table := New()
	table.Grant("a", 1)
	for i := range maxRevokedNames + 1 {
		table.Confirm(table.Revoke(nil, nameIn(1, fmt.Sprint(i)), "")["a"], nil)
	}
	require.NotEmpty(t, table.mayCache(nameIn(1, fmt.Sprint(maxRevokedNames))))
}

func TestReleasedLeasesEndAtOnceAndAreFreedInBatches(t *testing.T) {
	table := New()
	for dir := range block.Ino(10) {
		table.Grant("a", dir)
	}
	table.ReleaseAll("a")
	require.Empty(t, table.mayCache(nameIn(3, "x")))
	require.True(t, table.Sweep(4))
	require.Len(t, table.byDir, 6)

	table.Grant("a", 3)
	require.False(t, table.Sweep(6))
	require.Len(t, table.byDir, 1)
	require.NotEmpty(t, table.mayCache(nameIn(3, "x")))
}

func TestANameIsUnstableWhileAnyChangeCoversIt(t *testing.T) {
	const dir, file = 1, 7
	x := catalog.Key{Dir: dir, Name: "x"}
	for _, key := range []catalog.Key{x, catalog.Self(file), catalog.Everything(dir)} {
		table, keys := New(), []catalog.Key{key}
		table.BeginChange(keys)
		table.BeginChange(keys)
		table.EndChange(keys)
		require.False(t, table.Stable(x, file))
		require.True(t, table.Stable(catalog.Key{Dir: 2, Name: "x"}, 0))
		require.Equal(t, key == x, slices.Equal(table.ChangingIn(dir), []string{"x"}))
		table.EndChange(keys)
		require.True(t, table.Stable(x, file))
		require.Empty(t, table.changing)
	}
}

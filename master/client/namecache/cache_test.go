package namecache

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/bootclock"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

func inRoot(name string) catalog.Key { return catalog.Key{Dir: block.Root, Name: name} }

// leased says that a name has an ino, or with 0 that it is absent.
func leased(name string, ino block.Ino) proto.NameInfo {
	info := proto.NameInfo{Key: inRoot(name), Leased: true}
	if ino != 0 {
		info.Entry = &catalog.Entry{Dirent: catalog.Dirent{Ino: ino, Parent: block.Root, Name: name}}
	}
	return info
}

// leasedCache makes a cache whose accounts are checked when the test ends.
func leasedCache(t *testing.T) *Cache {
	c := New()
	c.Renew(c.lease.id, bootclock.Now().Add(time.Hour))
	t.Cleanup(func() {
		c.NewLease()
		require.Zero(t, c.weight)
		require.Equal(t, newKeyIndex(), c.keys)
		require.Empty(t, c.fills)
	})
	return c
}

func (c *Cache) learn(names ...proto.NameInfo) { c.Finish(c.Begin(nil), names) }

func (c *Cache) knows(key catalog.Key) bool {
	_, known := c.Get(key)
	return known
}

func revokeName(c *Cache, name string) GivenUp {
	return c.Revoke([]proto.RevokedName{{Key: inRoot(name)}})
}

func TestCacheKnowsOnlyWhatIsLeased(t *testing.T) {
	c := leasedCache(t)
	c.learn(leased("a", 2), leased("absent", 0), proto.NameInfo{Key: inRoot("changing")})
	require.True(t, c.knows(inRoot("a")) && c.knows(catalog.Self(2)) && c.knows(inRoot("absent")))
	require.False(t, c.knows(inRoot("changing")))

	revokeName(c, "a")
	require.False(t, c.knows(inRoot("a")) || c.knows(catalog.Self(2)))
	require.True(t, c.knows(inRoot("absent")))
	c.Renew(c.lease.id, bootclock.Now().Add(-time.Second))
	require.False(t, c.knows(inRoot("absent")))
}

// overtakers are what can make an answer about the name "a", with ino 2, stale on its way.
var overtakers = map[string]func(*Cache){
	"a revocation":         func(c *Cache) { revokeName(c, "a") },
	"a change by name":     func(c *Cache) { c.Finish(c.Begin([]catalog.Key{inRoot("a")}), nil) },
	"a change by ino":      func(c *Cache) { c.Finish(c.Begin([]catalog.Key{catalog.Self(2)}), nil) },
	"a released directory": func(c *Cache) { c.dropDir(block.Root) },
	"a new registration":   func(c *Cache) { c.NewLease(); c.Renew(c.lease.id, bootclock.Now().Add(time.Hour)) },
	"too much to remember": func(c *Cache) {
		for ino := range block.Ino(maxStaleKeys + 1) {
			c.invalidate(catalog.Self(100 + ino))
		}
	},
}

func TestOvertakenAnswerIsUsedButNotCached(t *testing.T) {
	for name, overtake := range overtakers {
		t.Run(name, func(t *testing.T) {
			c := leasedCache(t)
			c.learn(leased("other", 3))
			lookup, listing := c.Begin(nil), c.Begin(nil)
			overtake(c)
			view := c.Finish(lookup, []proto.NameInfo{leased("a", 2)})
			require.EqualValues(t, 2, view.Ino)
			require.Zero(t, view.Until)
			c.FinishListing(listing, block.Root, proto.NamesReply{Names: []proto.NameInfo{leased("a", 2), leased("other", 3)}})
			require.False(t, c.knows(inRoot("a")))

			c.learn(leased("a", 2))
			require.True(t, c.knows(inRoot("a")))
		})
	}
}

func TestLookupDuringTheNodesOwnChangeIsNotCached(t *testing.T) {
	c := leasedCache(t)
	change := c.Begin([]catalog.Key{inRoot("a")})
	lookup := c.Begin(nil)
	c.Finish(change, nil)
	c.Finish(lookup, []proto.NameInfo{leased("a", 0)})
	require.False(t, c.knows(inRoot("a")))
}

func TestAListingProvesAbsenceExceptOfNamesThatMayHaveChanged(t *testing.T) {
	c := leasedCache(t)
	c.learn(leased("absent", 0))
	f, pending := c.Begin(nil), leased("pending", 3)
	pending.Leased = false
	revokeName(c, "overtaking")
	c.FinishListing(f, block.Root, proto.NamesReply{Names: []proto.NameInfo{leased("a", 2), pending}, Changing: []string{"being made"}})
	require.True(t, c.knows(inRoot("a")))
	revokeName(c, "later")

	entries, unknown, ok := c.List(block.Root)
	require.True(t, ok)
	require.Equal(t, []*catalog.Entry{leased("a", 2).Entry}, entries)
	require.ElementsMatch(t, []string{"pending", "overtaking", "being made", "later"}, unknown)
	require.True(t, c.knows(inRoot("absent")) && c.knows(inRoot("never mentioned")))

	c.learn(leased("later", 4), leased("overtaking", 0))
	entries, unknown, _ = c.List(block.Root)
	require.Len(t, entries, 2)
	require.ElementsMatch(t, []string{"pending", "being made"}, unknown)
}

func TestDirectoryThatIsOnlyRevokedIsReleased(t *testing.T) {
	c, released := leasedCache(t), GivenUp{Released: []block.Ino{block.Root}}
	c.learn(leased("a", 2), leased("b", 3), leased("c", 4))
	require.Zero(t, revokeName(c, "b"))
	require.Equal(t, released, revokeName(c, "c"), "a small one is cheap to list again")

	c.learn(leased("a", 2))
	for ino := range block.Ino(2 * maxDirRevocations * entriesPerLookup) {
		c.learn(leased(fmt.Sprint(uint64(ino)), 3+ino))
	}
	for round := range 2 {
		require.True(t, c.knows(inRoot("a")), "a use starts the count again")
		for i := range maxDirRevocations {
			require.Zero(t, revokeName(c, fmt.Sprint(round*maxDirRevocations+i)))
		}
	}
	require.Equal(t, released, revokeName(c, "a"))
	require.Zero(t, c.weight)
}

func TestIdleCacheGivesUpDirectoriesBeforeTheyAreRevoked(t *testing.T) {
	c := leasedCache(t)
	c.learn(leased("a", 2))
	const elsewhere = 9
	revoke := func() GivenUp {
		return c.Revoke([]proto.RevokedName{{Key: catalog.Key{Dir: elsewhere, Name: "x"}}})
	}
	for range 2 {
		require.True(t, c.knows(inRoot("a")), "a use starts the count again")
		for range maxIdleRevocations {
			require.Equal(t, GivenUp{Released: []block.Ino{elsewhere}}, revoke())
		}
	}
	require.Equal(t, GivenUp{Released: []block.Ino{elsewhere}, Others: []block.Ino{block.Root}}, revoke())
	require.False(t, c.knows(inRoot("a")))
}

func TestCacheIsBounded(t *testing.T) {
	c, sums := leasedCache(t), make(block.Sums, 1<<20)
	for dir := range block.Ino(2 * maxWeight / len(sums)) {
		e := &catalog.Entry{
			Dirent: catalog.Dirent{Ino: 1000 + dir, Parent: dir, Name: "large"},
			Inode:  catalog.Inode{Version: block.Version{Sums: sums}},
		}
		c.learn(proto.NameInfo{Key: e.Key(), Entry: e, Leased: true})
		c.Shrink()
		require.LessOrEqual(t, c.weight, maxWeight)
	}
}

func TestEveryEntryThatLeavesIsReportedOnce(t *testing.T) {
	c := leasedCache(t)
	c.learn(leased("a", 2), leased("b", 3), leased("c", 4))
	require.Zero(t, c.TakeInvalidations())

	c.Finish(c.Begin([]catalog.Key{inRoot("a")}), nil)
	require.Equal(t, Invalidations{Entries: []block.Ino{2}}, c.TakeInvalidations())
	revokeName(c, "b")
	require.Equal(t, Invalidations{Entries: []block.Ino{3}, Revoked: true}, c.TakeInvalidations())
	c.EndLease(c.lease.id)
	require.Equal(t, Invalidations{Entries: []block.Ino{4}, Revoked: true}, c.TakeInvalidations())
	require.Zero(t, c.TakeInvalidations())
}

func TestALeaseThatHasEndedCannotBeRenewedOrEndTheNext(t *testing.T) {
	c, later := New(), bootclock.Now().Add(time.Hour)
	first := c.NewLease()
	c.Renew(first, later)
	c.EndLease(first)
	c.Renew(first, later)
	c.learn(leased("a", 2))
	require.False(t, c.knows(inRoot("a")))
	require.Positive(t, c.LeaseLeft(), "the kernel may still have what it was given")

	c.Renew(c.NewLease(), later)
	require.False(t, c.knows(inRoot("a")), "it was cached under no lease")
	c.learn(leased("a", 2))
	c.EndLease(first)
	require.True(t, c.knows(inRoot("a")))
}

func TestASuspendEndsTheLeaseOnAListing(t *testing.T) {
	c := leasedCache(t)
	c.FinishListing(c.Begin(nil), block.Root, proto.NamesReply{})
	_, _, listed := c.List(block.Root)
	require.True(t, listed)
	bootclock.Step(2 * time.Hour)
	_, _, listed = c.List(block.Root)
	require.False(t, listed)
}

package client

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

// leased is the fact that a name has an ino, or with 0 that it is absent.
func leased(name string, ino block.Ino) proto.NameInfo {
	said := proto.NameInfo{Key: inRoot(name), Leased: true}
	if ino != 0 {
		said.Entry = &catalog.Entry{Ino: ino, Parent: block.Root, Name: name}
	}
	return said
}

// leasedCache makes a cache whose accounts are checked when the test ends.
func leasedCache(t *testing.T) *cache {
	c := newCache()
	c.renew(bootclock.Now().Add(time.Hour))
	t.Cleanup(func() {
		c.reset()
		require.Zero(t, c.weight)
		require.Empty(t, c.keys)
		require.Empty(t, c.fills)
	})
	return c
}

func (c *cache) learn(facts ...proto.NameInfo) { c.finish(c.begin(nil), facts) }

func (c *cache) knows(key catalog.Key) bool {
	_, known := c.get(key)
	return known
}

func revokeName(c *cache, name string) []block.Ino {
	return c.revoke([]proto.RevokedName{{Key: inRoot(name)}})
}

func TestCacheKnowsOnlyWhatIsLeased(t *testing.T) {
	c := leasedCache(t)
	c.learn(leased("a", 2), leased("absent", 0), proto.NameInfo{Key: inRoot("changing")})
	require.True(t, c.knows(inRoot("a")) && c.knows(catalog.Self(2)) && c.knows(inRoot("absent")))
	require.False(t, c.knows(inRoot("changing")))

	revokeName(c, "a")
	require.False(t, c.knows(inRoot("a")) || c.knows(catalog.Self(2)))
	require.True(t, c.knows(inRoot("absent")))
	c.renew(bootclock.Now().Add(-time.Second))
	require.False(t, c.knows(inRoot("absent")))
}

// overtakers are what can make an answer about the name "a", with ino 2, stale on its way.
var overtakers = map[string]func(*cache){
	"a revocation":         func(c *cache) { revokeName(c, "a") },
	"a change by name":     func(c *cache) { c.finish(c.begin([]catalog.Key{inRoot("a")}), nil) },
	"a change by ino":      func(c *cache) { c.finish(c.begin([]catalog.Key{catalog.Self(2)}), nil) },
	"a released directory": func(c *cache) { c.dropDir(block.Root) },
	"a new registration":   func(c *cache) { c.reset(); c.renew(bootclock.Now().Add(time.Hour)) },
	"too much to remember": func(c *cache) {
		for ino := range block.Ino(maxSpoiled + 1) {
			c.invalidate(catalog.Self(100 + ino))
		}
	},
}

func TestOvertakenAnswerIsUsedButNotCached(t *testing.T) {
	for name, overtake := range overtakers {
		t.Run(name, func(t *testing.T) {
			c := leasedCache(t)
			c.learn(leased("other", 3))
			lookup, listing := c.begin(nil), c.begin(nil)
			overtake(c)
			view := c.finish(lookup, []proto.NameInfo{leased("a", 2)})
			require.EqualValues(t, 2, view.Ino)
			require.Zero(t, view.Until)
			c.finishListing(listing, block.Root, proto.NamesReply{Names: []proto.NameInfo{leased("a", 2), leased("other", 3)}})
			require.False(t, c.knows(inRoot("a")))

			c.learn(leased("a", 2))
			require.True(t, c.knows(inRoot("a")))
		})
	}
}

func TestLookupDuringTheNodesOwnChangeIsNotCached(t *testing.T) {
	c := leasedCache(t)
	change := c.begin([]catalog.Key{inRoot("a")})
	lookup := c.begin(nil)
	c.finish(change, nil)
	c.finish(lookup, []proto.NameInfo{leased("a", 0)})
	require.False(t, c.knows(inRoot("a")))
}

func TestListingVouchesForAbsenceExceptOfNamesInDoubt(t *testing.T) {
	c := leasedCache(t)
	c.learn(leased("absent", 0))
	f, pending := c.begin(nil), leased("pending", 3)
	pending.Leased = false
	revokeName(c, "overtaking")
	c.finishListing(f, block.Root, proto.NamesReply{Names: []proto.NameInfo{leased("a", 2), pending}, Changing: []string{"being made"}})
	require.True(t, c.knows(inRoot("a")))
	revokeName(c, "later")

	entries, unknown, ok := c.list(block.Root)
	require.True(t, ok)
	require.Equal(t, []*catalog.Entry{leased("a", 2).Entry}, entries)
	require.ElementsMatch(t, []string{"pending", "overtaking", "being made", "later"}, unknown)
	require.True(t, c.knows(inRoot("absent")) && c.knows(inRoot("never mentioned")))

	c.learn(leased("later", 4), leased("overtaking", 0))
	entries, unknown, _ = c.list(block.Root)
	require.Len(t, entries, 2)
	require.ElementsMatch(t, []string{"pending", "being made"}, unknown)
}

func TestDirectoryThatIsOnlyRevokedIsReleased(t *testing.T) {
	c := leasedCache(t)
	c.learn(leased("a", 2))
	require.Empty(t, revokeName(c, "b"))
	require.Equal(t, []block.Ino{block.Root}, revokeName(c, "b"), "a small one is cheap to list again")

	c.learn(leased("a", 2))
	for ino := range block.Ino(1000) {
		c.learn(leased(fmt.Sprint(ino), 3+ino))
	}
	for range 2 {
		require.True(t, c.knows(inRoot("a")), "a use starts the count again")
		for range releaseAfter {
			require.Empty(t, revokeName(c, "b"))
		}
	}
	require.Equal(t, []block.Ino{block.Root}, revokeName(c, "b"))
	require.Zero(t, c.weight)
}

func TestIdleCacheGivesUpDirectoriesBeforeTheyAreRevoked(t *testing.T) {
	c := leasedCache(t)
	c.learn(leased("a", 2))
	const elsewhere = 9
	revoke := func() []block.Ino {
		return c.revoke([]proto.RevokedName{{Key: catalog.Key{Dir: elsewhere, Name: "x"}}})
	}
	for range 2 {
		require.True(t, c.knows(inRoot("a")), "a use starts the count again")
		for range idleAfter {
			require.Equal(t, []block.Ino{elsewhere}, revoke())
		}
	}
	require.Equal(t, []block.Ino{elsewhere, block.Root}, revoke())
	require.False(t, c.knows(inRoot("a")))
}

func TestCacheIsBounded(t *testing.T) {
	c, sums := leasedCache(t), make(block.Sums, 1<<20)
	for dir := range block.Ino(2 * maxCacheWeight / len(sums)) {
		e := &catalog.Entry{Ino: 1000 + dir, Parent: dir, Name: "large", Version: block.Version{Sums: sums}}
		c.learn(proto.NameInfo{Key: e.Key(), Entry: e, Leased: true})
		require.LessOrEqual(t, c.weight, maxCacheWeight)
	}
}

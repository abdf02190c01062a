package namecache

import (
	"fmt"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

const subdir block.Ino = 7

func inSubdir(name string) catalog.Key { return catalog.Key{Dir: subdir, Name: name} }

// subdirAt is an answer about the directory "d", whose times are its order.
func subdirAt(order uint64) proto.NameInfo {
	info := leased("d", subdir)
	info.Order, info.Entry.Mode = order, syscall.S_IFDIR
	info.Entry.Mtime, info.Entry.Ctime = int64(order), int64(order)
	return info
}

func (c *Cache) beginCreate(name string) *Fill {
	return c.Begin([]catalog.Key{inSubdir(name), catalog.Self(subdir)})
}

// subdirTime returns the mtime of the cached directory, or 0.
func (c *Cache) subdirTime() int64 {
	if view, known := c.Get(catalog.Self(subdir)); known {
		return view.Mtime
	}
	return 0
}

func TestADirectoryStaysCachedThroughItsNodesOwnChanges(t *testing.T) {
	c := leasedCache(t)
	c.learn(subdirAt(1))
	first, second, third := c.beginCreate("a"), c.beginCreate("b"), c.beginCreate("c")
	require.EqualValues(t, 1, c.subdirTime())
	c.Finish(second, []proto.NameInfo{subdirAt(3)})
	require.EqualValues(t, 3, c.subdirTime())
	require.Equal(t, []block.Ino{subdir}, c.TakeInvalidations().Entries)
	c.Finish(first, []proto.NameInfo{subdirAt(2)})
	require.EqualValues(t, 3, c.subdirTime(), "that reply was overtaken")
	c.Finish(third, nil)
	require.Zero(t, c.subdirTime(), "a call that failed may have changed it")
}

func TestADirectoryIsNotCachedAsItWasBeforeItsNodesOwnChange(t *testing.T) {
	c := leasedCache(t)
	earlier, later, unleased := c.Begin(nil), c.Begin(nil), subdirAt(2)
	unleased.Leased = false
	c.Finish(c.beginCreate("a"), []proto.NameInfo{unleased})
	require.Zero(t, c.Finish(earlier, []proto.NameInfo{subdirAt(1)}).Until)
	require.Zero(t, c.subdirTime())
	require.NotZero(t, c.Finish(later, []proto.NameInfo{subdirAt(3)}).Until)
	require.EqualValues(t, 3, c.subdirTime())

	create := c.beginCreate("b")
	revokeName(c, "d")
	c.Finish(create, []proto.NameInfo{subdirAt(4)})
	require.Zero(t, c.subdirTime())
}

func TestABusyDirectoryShowsThePresentUntilItIsAskedForAgain(t *testing.T) {
	for _, leaderIsAhead := range []time.Duration{-time.Hour, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			c, busy := leasedCache(t), subdirAt(uint64(time.Now().Add(leaderIsAhead).UnixNano()))
			busy.Busy = true
			c.learn(busy)
			before := c.subdirTime()
			require.Greater(t, before, busy.Entry.Mtime)
			time.Sleep(proto.BusyFor - 1)
			view, known := c.GetFresh(inRoot("d"))
			require.True(t, known && view.Busy)
			require.Greater(t, view.Mtime, before)
			require.GreaterOrEqual(t, view.Ctime, time.Now().UnixNano())

			time.Sleep(time.Nanosecond)
			_, known = c.GetFresh(inRoot("d"))
			require.False(t, known)
			calm := subdirAt(busy.Order + 1)
			c.learn(calm)
			view, _ = c.GetFresh(inRoot("d"))
			require.Same(t, calm.Entry, view.Entry)
			require.False(t, view.Busy)
		})
	}
}

func TestANewDirectoryIsListedButForWhatOvertookItsReply(t *testing.T) {
	c, made := leasedCache(t), subdirAt(1)
	made.NewDir = true
	mkdir := c.Begin([]catalog.Key{inRoot("d"), catalog.Self(block.Root)})
	c.Finish(c.beginCreate("early"), nil)
	c.Finish(mkdir, []proto.NameInfo{made})
	require.True(t, c.knows(inSubdir("any")))
	require.False(t, c.knows(inSubdir("early")))
}

func TestAListingIsWorthWhatItSavesOfTheLookupsSoFar(t *testing.T) {
	const cost = 3
	c, dir := leasedCache(t), subdirAt(1)
	require.Equal(t, NoListing, c.WorthListing(subdir), "its size is not known")
	dir.Entry.Children = cost * entriesPerLookup
	c.learn(dir, proto.NameInfo{Key: inSubdir("absent"), Leased: true})
	missesUntil := func(want Listing, found bool) (misses int) {
		for ; misses < 100; misses++ {
			if listing := c.WorthListing(subdir); listing != NoListing {
				require.Equal(t, want, listing)
				break
			}
			c.NoteMiss(subdir, found)
		}
		return misses
	}
	require.Equal(t, cost, missesUntil(FullListing, false))

	revokeName(c, "d")
	c.learn(dir)
	require.Equal(t, calmLookups, missesUntil(FullListing, false), "another node has just changed it")

	revokeName(c, "d")
	dir.Busy = true
	c.learn(dir)
	require.Equal(t, 100, missesUntil(NoListing, false))
	require.Equal(t, cost+1, missesUntil(PresentOnly, true))
}

func TestNewNamesEndAListingThatIsBeingRead(t *testing.T) {
	c := leasedCache(t)
	c.FinishListing(c.Begin(nil), block.Root, proto.NamesReply{Names: []proto.NameInfo{leased("a", 2)}})
	require.Zero(t, revokeName(c, "first"))
	require.True(t, c.knows(inRoot("absent")))
	lookup := c.Begin(nil)
	require.Equal(t, GivenUp{Unlisted: []block.Ino{block.Root}}, revokeName(c, "second"))
	c.Finish(lookup, []proto.NameInfo{leased("absent", 0)})
	require.False(t, c.knows(inRoot("absent")))

	// Only a leader that has lost track of the names goes on revoking new ones.
	for i := range maxDirRevocations + 1 {
		require.True(t, c.knows(inRoot("a")))
		require.Zero(t, revokeName(c, fmt.Sprint(i)))
	}
	require.Equal(t, GivenUp{Released: []block.Ino{block.Root}}, revokeName(c, "last"))
}

func TestUnlistForgetsOnlyAbsentNames(t *testing.T) {
	c := leasedCache(t)
	c.learn(leased("a", 2), leased("absent", 0))
	c.Unlist([]block.Ino{block.Root, subdir})
	require.True(t, c.knows(inRoot("a")))
	require.False(t, c.knows(inRoot("absent")))
}

func TestADroppedDirectoryIsOfferedUntilItIsReleasedOrCachedAgain(t *testing.T) {
	c := leasedCache(t)
	offered := func() []block.Ino { return c.Revoke(nil).Others }
	c.learn(leased("a", 2))
	c.dropDir(block.Root)
	lookup := c.Begin(nil)
	require.Equal(t, []block.Ino{block.Root}, offered())
	require.Zero(t, c.Finish(lookup, []proto.NameInfo{leased("a", 2)}).Until)
	c.NoteReleased([]proto.ReleasedDir{{Dir: block.Root, Kept: []string{"a"}}})
	require.Equal(t, []block.Ino{block.Root}, offered())
	c.learn(leased("a", 2))
	require.Empty(t, offered())

	c.dropDir(block.Root)
	c.NoteReleased([]proto.ReleasedDir{{Dir: block.Root}})
	require.Empty(t, offered())
}

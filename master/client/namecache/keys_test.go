package namecache

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

func TestAnInodeIsKnownWhileAnyOfItsNamesIs(t *testing.T) {
	c := leasedCache(t)
	c.learn(leased("a", 2), leased("b", 2), leased("c", 2))
	for _, name := range []string{"a", "c", "b"} {
		require.True(t, c.knows(catalog.Self(2)))
		c.forget(inRoot(name))
	}
	require.False(t, c.knows(catalog.Self(2)))
}

func TestAChangeToALinkedFileOvertakesOtherReplies(t *testing.T) {
	c := leasedCache(t)
	c.learn(leased("a", 2), leased("b", 2), leased("c", 2))
	rename := c.Begin([]catalog.Key{inRoot("moved"), inRoot("a"), catalog.Self(2)})
	lookup := c.Begin(nil)
	c.Finish(rename, []proto.NameInfo{leased("moved", 2)})
	c.Finish(lookup, []proto.NameInfo{leased("d", 2)})
	require.True(t, c.knows(inRoot("moved")))
	require.False(t, c.knows(inRoot("b")) || c.knows(inRoot("c")) || c.knows(inRoot("d")))
}

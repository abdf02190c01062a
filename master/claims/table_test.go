package claims

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

func TestOnlyAnExclusiveClaimWaitsButAnyClaimMakesIt(t *testing.T) {
	table, exclusive := New(), proto.Claim{ID: 2, File: 1, Exclusive: true}
	require.False(t, table.Blocks(exclusive))
	rewrite, _ := table.Add("a", proto.Claim{ID: 1, File: 1, Version: 10})
	require.True(t, table.Blocks(exclusive))
	require.False(t, table.Blocks(proto.Claim{ID: 3, File: 1}))
	require.False(t, table.HasExclusive(1))

	table.Remove(rewrite)
	require.False(t, table.Blocks(exclusive))
	require.Empty(t, table.byFile)
	require.Empty(t, table.protected)
}

func TestRenewingAClaimMovesItsProtection(t *testing.T) {
	table := New()
	first, _ := table.Add("a", proto.Claim{ID: 1, File: 1, Version: 10})
	second, replaced := table.Add("a", proto.Claim{ID: 1, File: 1, Version: 11})
	require.Same(t, first, replaced)
	require.Equal(t, []*Claim{second}, table.OnFile(1))
	require.Nil(t, table.WriterOf(1, 10))
	require.Same(t, second, table.WriterOf(1, 11))
	require.False(t, table.Protects(10))

	table.Protect(11)
	table.Remove(second)
	require.True(t, table.Protects(11))
	table.Unprotect(11)
	require.False(t, table.Protects(11))
}

func TestAFileHasTheFlushesAndGuardsOfAllItsClaims(t *testing.T) {
	table := New()
	table.Add("a", proto.Claim{ID: 1, File: 1})
	require.False(t, table.HasFlush(1))
	table.Add("b", proto.Claim{ID: 2, File: 1, Flush: 1, Guards: true})
	require.True(t, table.HasFlush(1))
	require.Equal(t, []block.NodeID{"b"}, table.Guards(1))
}

func TestUnlistedFindsOnlyANodesOwnClaims(t *testing.T) {
	table := New()
	table.Add("a", proto.Claim{ID: 1, File: 1})
	ended, _ := table.Add("a", proto.Claim{ID: 2, File: 2})
	table.Add("b", proto.Claim{ID: 3, File: 2})
	require.Equal(t, []*Claim{ended}, table.Unlisted("a", []proto.Claim{{ID: 1}}))
	require.Equal(t, 2, table.Count("a"))
}

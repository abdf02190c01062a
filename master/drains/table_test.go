package drains

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

func TestADrainLastsWhileItIsRenewed(t *testing.T) {
	table, now := New(), time.Unix(1000, 0)
	drain := table.Renew("a", now)
	table.Renew("b", now)
	changes := table.Changes()
	require.Same(t, drain, table.Renew("a", now.Add(renewWithin)))
	require.Equal(t, changes, table.Changes())
	require.Equal(t, []block.NodeID{"b"}, table.Abandoned(now.Add(renewWithin+1)))

	require.True(t, table.End("b"))
	require.False(t, table.End("b"))
	require.Equal(t, changes+1, table.Changes())
	require.Equal(t, 1, table.Len())
}

func TestADrainThatStartsAgainRemembersNothing(t *testing.T) {
	table := New()
	drain := table.Renew("a", time.Time{})
	drain.AddDependent(1)
	drain.AddDependent(2)
	drain.RemoveDependent(1)
	require.Equal(t, []block.VersionID{2}, slices.Collect(drain.Dependents()))
	require.False(t, table.Drained("a"))
	drain.Done = true
	require.True(t, table.Drained("a"))

	table.End("a")
	require.Zero(t, table.Renew("a", time.Time{}).CountDependents())
	require.False(t, table.Drained("a"))
}

package master

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestALostBlockNamesTheNodesThatCouldBringItBack(t *testing.T) {
	c := newCluster(t)
	a, b := c.join("a"), c.join("b")
	b.put("block", "DISK_ONLY")
	b.leave()
	c.join("c").leave()
	found, err := a.Admin.Search(t.Context(), "block")
	require.NoError(t, err)
	require.Equal(t, []string{"b"}, found.Blocks[0].KeptBy)

	c.restartMaster()
	found, err = a.Admin.Search(t.Context(), "block")
	require.NoError(t, err)
	require.Equal(t, []string{"b", "c"}, found.Blocks[0].MaybeKeptBy)
}

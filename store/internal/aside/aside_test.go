package aside

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/store/internal/layout"
	"github.com/blockfs/blockfs/store/internal/volumetest"
)

func TestFilesCountUntilTheyAreDeleted(t *testing.T) {
	v := volumetest.Open(t)
	volumetest.Write(t, v.Path("lost+found/old"), []byte("x"))
	volumetest.Write(t, v.Path("kept/draft"), []byte("x"))
	var charged int64
	dirs := Open(v, func(bytes int64) { charged = bytes })
	require.EqualValues(t, layout.PageSize, charged)

	_, err := dirs.MoveIn(v.Path("kept/missing"), Conflicts)
	require.Error(t, err)
	moved, err := dirs.MoveIn(v.Path("kept/draft"), Conflicts)
	require.NoError(t, err)
	require.Equal(t, v.Path("conflicts/draft"), moved)
	require.EqualValues(t, 2*layout.PageSize, charged)

	require.NoError(t, v.Path("lost+found/old").Remove())
	dirs.Recount()
	require.EqualValues(t, layout.PageSize, charged)
	require.Equal(t, []string{"has 1 file (4.0 KiB) set aside in " + v.String() + "/conflicts"}, dirs.Describe())
}

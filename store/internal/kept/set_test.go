package kept

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/volumetest"
)

func TestSetFollowsTheLinksOnDisk(t *testing.T) {
	draft := New(volumetest.Open(t), Provenance{File: 7, Base: 1}, true, Extent{IsPrefix: true, Size: 4})
	volumetest.Write(t, draft.Path(), []byte("headtail"))
	var set Set
	set.Add(draft)

	rebased, err := set.Rebase(draft, 2)
	require.NoError(t, err)
	require.Equal(t, []Draft{rebased}, set.All())
	onDisk, _ := Parse(rebased.Path())
	require.Equal(t, rebased, onDisk)
	_, err = draft.State()
	require.ErrorIs(t, err, block.ErrNotFound)
	state, err := rebased.State()
	require.NoError(t, err)
	require.EqualValues(t, 4, state.Size)

	require.True(t, set.HasDraftOf(7))
	require.NoError(t, set.Delete(rebased))
	require.False(t, set.HasDraftOf(7))
	require.NoFileExists(t, rebased.Path().String())
}

func TestStartsWithLooksOnlyAtTheDraftsOwnBytes(t *testing.T) {
	draft := New(volumetest.Open(t), Provenance{File: 7}, true, Extent{IsPrefix: true, Size: 4})
	volumetest.Write(t, draft.Path(), []byte("headtail"))
	for text, want := range map[string]bool{"he": true, "head": true, "heat": false, "headt": false} {
		v := block.Version{Size: int64(len(text)), Sums: block.MakeSums(1)}
		v.Sums.Set(0, block.SumOf([]byte(text)))
		got, err := draft.StartsWith(v)
		require.NoError(t, err)
		require.Equal(t, want, got, text)
	}
}

package block

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnOutputsFilesNameEachOther(t *testing.T) {
	want := MapOutput{Shuffle: math.MaxInt32, Map: math.MaxInt64}
	for name, other := range map[string]string{want.DataName(): want.IndexName(), want.IndexName(): want.DataName()} {
		output, partner, ok := OutputOf(name)
		require.True(t, ok)
		require.Equal(t, want, output)
		require.Equal(t, other, partner)
	}
	for _, name := range []string{"shuffle_1_2_0", "shuffle_1_2_10.data", "shuffle_01_2_0.data", "shuffle_2147483648_2_0.index", "broadcast_1_0.data", "_0.data"} {
		_, _, ok := OutputOf(name)
		require.False(t, ok, name)
	}
}

func TestSlices(t *testing.T) {
	output := MapOutput{Shuffle: 1, Map: 2}
	for name, want := range map[string]Slice{
		output.PartitionName(3): {output, 3, 4}, "shuffle_01_02_03": {output, 3, 4}, "shuffle_1_2_3_7": {output, 3, 7},
		output.DataName(): {}, "shuffle_1_2": {}, "shuffleChunk_1_2_3_4": {}, "rdd_1_2": {},
	} {
		got, ok := SliceOf(name)
		require.Equal(t, want, got, name)
		require.Equal(t, want != Slice{}, ok, name)
	}
}

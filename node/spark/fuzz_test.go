package spark

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

// heapBytes panics at a read that does not lie within it.
type heapBytes []byte

func (h heapBytes) ReadAt(_ context.Context, p []byte, offset int64) (int, error) {
	return copy(p, slices.Clip(h)[offset:][:len(p)]), nil
}

func encodeIndex(t testing.TB, offsets ...int64) []byte {
	raw, err := binary.Append(nil, binary.BigEndian, offsets)
	require.NoError(t, err)
	return raw
}

// A sound index gives each slice its own offsets, and no index gives a slice bytes
// outside the data.
func FuzzShuffleIndex(f *testing.F) {
	for _, offsets := range [][]int64{{0, 4, 4, 10}, {0, 10}, {0, 11, 10}, {0, -1, 10}, {1, 5, 10}, {0, 5, 9}, {0, 1, 2, 9, 3, 10}, {}} {
		f.Add(encodeIndex(f, offsets...), int64(10), uint32(1), uint32(1))
	}
	f.Fuzz(func(t *testing.T, raw []byte, size int64, first, count uint32) {
		slice := block.Slice{First: uint64(first), End: uint64(first) + uint64(count)}
		got, err := index{heapBytes(raw), int64(len(raw))}.offsets(t.Context(), slice, size)

		all := make([]int64, len(raw)/block.OffsetSize)
		require.NoError(t, binary.Read(bytes.NewReader(raw), binary.BigEndian, all))
		framed := len(all) > 0 && len(raw)%block.OffsetSize == 0 && all[0] == 0 && all[len(all)-1] == size && size >= 0
		switch {
		case !framed:
			require.ErrorIs(t, err, block.ErrCorrupt)
		case slice.End >= uint64(len(all)):
			require.ErrorIs(t, err, block.ErrNotFound)
		case all[first] < 0 || all[slice.End] > size || !slices.IsSorted(all[first:slice.End+1]):
			require.ErrorIs(t, err, block.ErrCorrupt)
		default:
			require.NoError(t, err)
			require.Equal(t, all[first:slice.End+1], got)
		}
	})
}

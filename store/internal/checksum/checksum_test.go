package checksum

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/volumetest"
)

// twoChunks returns a file of a chunk and a few bytes, and its version.
func twoChunks(t *testing.T) (*os.File, block.Version) {
	data := bytes.Repeat([]byte{7}, block.ChunkSize+5)
	v := block.Version{Size: int64(len(data)), Sums: block.MakeSums(int64(len(data)))}
	v.Sums.Set(0, block.SumOf(data[:block.ChunkSize]))
	v.Sums.Set(1, block.SumOf(data[block.ChunkSize:]))
	return volumetest.Write(t, volumetest.Open(t).Path("copy"), data), v
}

func TestKnownChunksAreNotReadUntilForgotten(t *testing.T) {
	file, v := twoChunks(t)
	var known Known
	known.Set(0, block.HoleSum())
	known.Forget(block.ChunkSize, v.Size)
	require.ErrorIs(t, Verify(file, v, known), ErrMismatch)
	known.Forget(block.ChunkSize-1, block.ChunkSize)
	require.NoError(t, Verify(file, v, known))
}

func TestDirectTellsWrongBytesFromTooFew(t *testing.T) {
	file, v := twoChunks(t)
	v.Sums.Set(1, block.HoleSum())
	medium, err := NewDirect(file, v)
	require.NoError(t, err)
	defer medium.Close()
	require.False(t, medium.IsRightHole(1))
	require.NoError(t, medium.Verify(0))
	require.ErrorIs(t, medium.Verify(1), ErrMismatch)
	require.NoError(t, os.Truncate(file.Name(), block.ChunkSize))
	require.ErrorIs(t, medium.Verify(1), ErrShort)
}

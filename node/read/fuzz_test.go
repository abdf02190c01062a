package read

import (
	"bytes"
	"context"
	"io"
	"slices"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node/activity"
)

// heapBytes panics at a read that does not lie within it.
type heapBytes []byte

func (h heapBytes) readAt(_ context.Context, p []byte, offset int64) error {
	copy(p, slices.Clip(h)[offset:][:len(p)])
	return nil
}

func (heapBytes) place() activity.Place { return activity.Memory }
func (heapBytes) close()                {}

func compress(t testing.TB, data []byte) []byte {
	t.Helper()
	var stored bytes.Buffer
	w := s2.NewWriter(&stored, s2.WriterAddIndex(), s2.WriterBlockSize(FrameSize))
	_, err := w.Write(data)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return stored.Bytes()
}

// readCompressed reads a range in two halves, so that the second is decoded ahead.
func readCompressed(ctx context.Context, stored []byte, total, offset, length int) ([]byte, error) {
	d := newDecompressor(heapBytes(stored), block.Version{Size: int64(len(stored)), Uncompressed: int64(total)})
	defer d.close()
	got := make([]byte, length)
	if err := d.readAt(ctx, got[:length/2], int64(offset)); err != nil {
		return nil, err
	}
	return got, d.readAt(ctx, got[length/2:], int64(offset+length/2))
}

// Any range of what was compressed reads back. Any bytes at all, taken for a compressed
// copy, give an I/O error or begin as a plain decoder has it.
func FuzzCompressedCopy(f *testing.F) {
	text := bytes.Repeat([]byte("the same words "), 20)
	f.Add(text, uint16(5000), uint32(FrameSize-1), uint16(100))
	f.Add(compress(f, text), uint16(0), uint32(7), uint16(200))
	f.Add(compress(f, make([]byte, 2*block.ChunkSize)), uint16(1), uint32(block.ChunkSize+1), uint16(9))
	f.Fuzz(func(t *testing.T, input []byte, repeats uint16, at uint32, count uint16) {
		if len(input) == 0 {
			return
		}
		data := bytes.Repeat(input, 1+min(int(repeats), 2*block.ChunkSize/len(input)))
		offset := int(at) % len(data)
		want := data[offset:min(offset+int(count), len(data))]
		got, err := readCompressed(t.Context(), compress(t, data), len(data), offset, len(want))
		require.NoError(t, err)
		require.True(t, bytes.Equal(want, got))

		if _, err := readCompressed(t.Context(), input, int(at)+int(count), int(at), int(count)); err != nil {
			require.Equal(t, block.ErrIO, block.KindOf(err))
		}
		got = make([]byte, count)
		if newDecoder(heapBytes(input), int64(len(input))).readAt(t.Context(), got, 0) == nil {
			want = make([]byte, count)
			_, err := io.ReadFull(s2.NewReader(bytes.NewReader(input), s2.ReaderMaxBlockSize(FrameSize), s2.ReaderIgnoreCRC()), want)
			require.NoError(t, err)
			require.True(t, bytes.Equal(want, got))
		}
	})
}

package node

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"slices"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/master/catalog"
)

// heapBytes panics at a read that does not lie within it.
type heapBytes []byte

func (h heapBytes) readAt(_ context.Context, p []byte, offset int64) error {
	copy(p, slices.Clip(h)[offset:][:len(p)])
	return nil
}

func (heapBytes) close() {}

func entryOfSize(size int64) *catalog.Entry {
	return &catalog.Entry{Inode: catalog.Inode{Version: block.Version{Size: size}}}
}

// A sound index gives each slice its own offsets, and no index gives a slice
// bytes outside the data.
func FuzzShuffleIndex(f *testing.F) {
	for _, offsets := range [][]int64{{0, 4, 4, 10}, {0, 10}, {0, 11, 10}, {0, -1, 10}, {1, 5, 10}, {0, 5, 9}, {0, 1, 2, 9, 3, 10}, {}} {
		index, err := binary.Append(nil, binary.BigEndian, offsets)
		require.NoError(f, err)
		f.Add(index, int64(10), uint32(1), uint32(1))
	}
	f.Fuzz(func(t *testing.T, index []byte, size int64, first, count uint32) {
		slice := block.Slice{First: uint64(first), End: uint64(first) + uint64(count)}
		got, err := readOffsets(t.Context(), newReading(entryOfSize(int64(len(index))), heapBytes(index)), master.View{Entry: entryOfSize(size)}, slice)

		all := make([]int64, len(index)/block.OffsetSize)
		require.NoError(t, binary.Read(bytes.NewReader(index), binary.BigEndian, all))
		framed := len(all) > 0 && len(index)%block.OffsetSize == 0 && all[0] == 0 && all[len(all)-1] == size && size >= 0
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

func packed(t testing.TB, data []byte) []byte {
	t.Helper()
	var stored bytes.Buffer
	packer := packers.Get().(*s2.Writer)
	defer packers.Put(packer)
	packer.Reset(&stored)
	_, err := packer.Write(data)
	require.NoError(t, err)
	require.NoError(t, packer.Close())
	return stored.Bytes()
}

// readPacked reads a range in two halves, so that the second is decoded ahead.
func readPacked(ctx context.Context, stored []byte, total, offset, length int) ([]byte, error) {
	u := unpack(heapBytes(stored), block.Version{Size: int64(len(stored)), Unpacked: int64(total)})
	defer u.close()
	got := make([]byte, length)
	if err := u.readAt(ctx, got[:length/2], int64(offset)); err != nil {
		return nil, err
	}
	return got, u.readAt(ctx, got[length/2:], int64(offset+length/2))
}

// Any range of what was packed reads back. Any bytes at all, taken for a
// compressed copy, give an I/O error or begin as a plain decoder has it.
func FuzzCompressedCopy(f *testing.F) {
	text := bytes.Repeat([]byte("the same words "), 20)
	f.Add(text, uint16(5000), uint32(frameSize-1), uint16(100))
	f.Add(packed(f, text), uint16(0), uint32(7), uint16(200))
	f.Add(packed(f, make([]byte, 2*block.ChunkSize)), uint16(1), uint32(block.ChunkSize+1), uint16(9))
	f.Fuzz(func(t *testing.T, input []byte, repeats uint16, at uint32, count uint16) {
		if len(input) == 0 {
			return
		}
		data := bytes.Repeat(input, 1+min(int(repeats), 2*block.ChunkSize/len(input)))
		offset := int(at) % len(data)
		want := data[offset:min(offset+int(count), len(data))]
		got, err := readPacked(t.Context(), packed(t, data), len(data), offset, len(want))
		require.NoError(t, err)
		require.True(t, bytes.Equal(want, got))

		if _, err := readPacked(t.Context(), input, int(at)+int(count), int(at), int(count)); err != nil {
			require.Equal(t, block.ErrIO, block.KindOf(err))
		}
		got = make([]byte, count)
		if (&unpacker{stored: storedBytes{bytesAt: heapBytes(input)}, size: int64(len(input))}).readAt(t.Context(), got, 0) == nil {
			want = make([]byte, count)
			_, err := io.ReadFull(s2.NewReader(bytes.NewReader(input), s2.ReaderMaxBlockSize(frameSize), s2.ReaderIgnoreCRC()), want)
			require.NoError(t, err)
			require.True(t, bytes.Equal(want, got))
		}
	})
}

package spark

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node/read"
)

// index is a map output's index file: the offset of each partition in the data, and
// then the data's size. Any program may have written it, so nothing in it is trusted.
type index struct {
	file interface {
		ReadAt(ctx context.Context, p []byte, offset int64) (int, error)
	}
	length int64
}

func indexOf(v *read.Version) index { return index{v, v.Entry().Version.Length()} }

func (x index) partitions() uint64 { return uint64(max(x.length/block.OffsetSize-1, 0)) }

// offsets returns the offsets that bound a slice's partitions. It checks them, and the
// two ends of the index, against the size of the data. It fails with block.ErrNotFound
// if the index is sound but has too few partitions.
func (x index) offsets(ctx context.Context, slice block.Slice, dataSize int64) ([]int64, error) {
	misfit := block.ErrCorrupt.Errorf("map output %s: its index does not fit its data", slice.MapOutput)
	partitions := x.partitions()
	if x.length == 0 || x.length%block.OffsetSize != 0 || partitions > block.MaxPartitions {
		return nil, misfit
	}
	// Each span is the first and last position to read.
	spans := [][2]uint64{{0, 0}, {slice.First, slice.End}, {partitions, partitions}}
	inRange := slice.End <= partitions
	if !inRange {
		spans[1] = spans[0]
	}
	var offsets []int64
	for _, span := range spans {
		raw := make([]byte, (span[1]-span[0]+1)*block.OffsetSize)
		if _, err := x.file.ReadAt(ctx, raw, int64(span[0])*block.OffsetSize); err != nil {
			return nil, fmt.Errorf("map output %s: %w", slice.MapOutput, err)
		}
		for ; len(raw) > 0; raw = raw[block.OffsetSize:] {
			offsets = append(offsets, int64(binary.BigEndian.Uint64(raw)))
		}
	}
	switch last := len(offsets) - 1; {
	case offsets[0] != 0 || offsets[last] != dataSize || !slices.IsSorted(offsets):
		return nil, misfit
	case !inRange:
		return nil, block.ErrNotFound
	default:
		return offsets[1:last], nil
	}
}

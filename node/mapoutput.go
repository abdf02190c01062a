package node

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/master/catalog"
)

// openOutput returns a map output's data file, and its index open. It fails with
// block.ErrNotFound until both have been published.
func (n *Node) openOutput(ctx context.Context, dir block.Ino, output block.MapOutput) (master.View, *reading, error) {
	var unpaired [2]block.VersionID
	for {
		data, err := n.published(ctx, catalog.Key{Dir: dir, Name: output.DataName()})
		if err != nil {
			return data, nil, err
		}
		view, err := n.published(ctx, catalog.Key{Dir: dir, Name: output.IndexName()})
		if err != nil {
			return data, nil, err
		}
		index, err := n.get(ctx, view)
		if err != nil {
			return data, nil, fmt.Errorf("map output %s: %w", output, err)
		}
		if catalog.Paired(data.Entry, index.entry) {
			return data, index, nil
		}
		index.close()
		// Both may have been replaced between the two looks.
		now := [2]block.VersionID{data.Origin, index.entry.Origin}
		if now == unpaired {
			return data, nil, block.ErrCorrupt.Errorf("map output %s: its data and index cannot be shown to be of one attempt: remove both and write them through one node, or use shuffle write", output)
		}
		unpaired = now
	}
}

func (n *Node) published(ctx context.Context, at catalog.Key) (master.View, error) {
	view, err := n.master.Lookup(ctx, at)
	if err == nil && view.Version.ID == 0 {
		err = block.ErrNotFound
	}
	return view, err
}

func partitionsOf(index *reading) uint64 {
	return uint64(max(index.entry.Version.Length()/block.OffsetSize-1, 0))
}

// readOffsets returns the offsets that bound a slice's partitions, having checked
// them and the ends of the index against the data.
func readOffsets(ctx context.Context, index *reading, data master.View, slice block.Slice) ([]int64, error) {
	misfit := block.ErrCorrupt.Errorf("map output %s: its index does not fit its data", slice.MapOutput)
	length, partitions := index.entry.Version.Length(), partitionsOf(index)
	if length == 0 || length%block.OffsetSize != 0 || partitions > block.MaxPartitions {
		return nil, misfit
	}
	inRange := slice.End <= partitions
	spans := [][2]uint64{{0, 0}, {slice.First, slice.End}, {partitions, partitions}}
	if !inRange {
		spans[1] = spans[0]
	}
	var offsets []int64
	for _, span := range spans {
		raw := make([]byte, (span[1]-span[0]+1)*block.OffsetSize)
		if _, err := index.readAt(ctx, raw, int64(span[0])*block.OffsetSize); err != nil {
			return nil, fmt.Errorf("map output %s: %w", slice.MapOutput, err)
		}
		for ; len(raw) > 0; raw = raw[block.OffsetSize:] {
			offsets = append(offsets, int64(binary.BigEndian.Uint64(raw)))
		}
	}
	switch last := len(offsets) - 1; {
	case offsets[0] != 0 || offsets[last] != data.Version.Length() || !slices.IsSorted(offsets):
		return nil, misfit
	case !inRange:
		return nil, block.ErrNotFound
	default:
		return offsets[1:last], nil
	}
}

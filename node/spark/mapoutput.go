// Package spark reads Spark's map outputs. A map output is two files: the data, and an
// index of where each partition starts in it. A run of its partitions can be opened by
// name, as a slice.
//
// Invariant: a data file is only ever read through the index of the same attempt of its
// map task, and only within its bounds. The package has no state and no locks.
package spark

import (
	"context"
	"fmt"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/read"
)

// Catalog looks names up.
type Catalog interface {
	Lookup(ctx context.Context, key catalog.Key) (proto.View, error)
}

// MapOutputs reads the map outputs in any directory.
type MapOutputs struct {
	catalog Catalog
	reader  *read.Reader
}

// NewMapOutputs returns the map outputs of a catalog.
func NewMapOutputs(c Catalog, reader *read.Reader) *MapOutputs {
	return &MapOutputs{catalog: c, reader: reader}
}

// Check returns how many partitions a map output has, once its index can be opened, and
// fails if it cannot be read. It checks the two ends of the index or, if thorough, all of it.
func (m *MapOutputs) Check(ctx context.Context, dir block.Ino, output block.MapOutput, thorough bool) (partitions uint64, _ error) {
	data, opened, err := m.open(ctx, dir, output)
	if err != nil {
		return 0, err
	}
	defer opened.Close()
	index, checked := indexOf(opened), block.Slice{MapOutput: output}
	if thorough {
		checked.End = index.partitions()
	}
	_, err = index.offsets(ctx, checked, data.Version.Length())
	return index.partitions(), err
}

// open returns a map output's data file, and opens its index. It fails with
// block.ErrNotFound until both have been published.
func (m *MapOutputs) open(ctx context.Context, dir block.Ino, output block.MapOutput) (data proto.View, index *read.Version, err error) {
	var unpaired [2]block.VersionID
	for {
		if data, err = m.lookupPublished(ctx, catalog.Key{Dir: dir, Name: output.DataName()}); err != nil {
			return data, nil, err
		}
		view, err := m.lookupPublished(ctx, catalog.Key{Dir: dir, Name: output.IndexName()})
		if err != nil {
			return data, nil, err
		}
		if index, err = m.reader.Get(ctx, view); err != nil {
			return data, nil, fmt.Errorf("map output %s: %w", output, err)
		}
		if catalog.Paired(data.Entry, index.Entry()) {
			return data, index, nil
		}
		// Both files may have been replaced between the two lookups, so only the same
		// mismatch twice is an error.
		found := [2]block.VersionID{data.BytesID, index.Entry().BytesID}
		index.Close()
		if found == unpaired {
			return data, nil, block.ErrCorrupt.Errorf("map output %s: its data and index cannot be shown to be of one attempt: remove both and write them through one node, or use shuffle write", output)
		}
		unpaired = found
	}
}

func (m *MapOutputs) lookupPublished(ctx context.Context, at catalog.Key) (proto.View, error) {
	view, err := m.catalog.Lookup(ctx, at)
	if err == nil && view.Version.ID == 0 {
		err = block.ErrNotFound
	}
	return view, err
}

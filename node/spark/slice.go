package spark

import (
	"context"
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/read"
)

// sliceBit marks the inos and version ids of slices. None in the catalog has it.
const sliceBit = 1 << 63

// IsSlice reports whether an ino is a slice's. Those can be looked up only by name.
func IsSlice(ino block.Ino) bool { return ino&sliceBit != 0 }

// Slice is a shuffle block that has no entry in the catalog, but is a range of its map
// output's data file, as of one attempt of the map task. It is read-only, and is not listed.
type Slice struct {
	Entry *catalog.Entry // made up from the data file's
	Data  proto.View
	start int64
}

// FindSlice fails with block.ErrNotFound for a name that is no slice of a published map output.
func (m *MapOutputs) FindSlice(ctx context.Context, at catalog.Key) (Slice, error) {
	slice, ok := block.SliceOf(at.Name)
	if !ok || slice.First >= slice.End {
		return Slice{}, block.ErrNotFound
	}
	data, index, err := m.open(ctx, at.Dir, slice.MapOutput)
	if err != nil {
		return Slice{}, err
	}
	defer index.Close()
	offsets, err := indexOf(index).offsets(ctx, slice, data.Version.Length())
	if err != nil {
		return Slice{}, err
	}
	start, end := offsets[0], offsets[len(offsets)-1]
	return Slice{Entry: sliceEntry(at, data.Entry, start, end), Data: data, start: start}, nil
}

// sliceEntry derives its ids by hashing, so that they are the same at every lookup.
func sliceEntry(at catalog.Key, data *catalog.Entry, start, end int64) *catalog.Entry {
	const writable = 0o222
	return &catalog.Entry{
		Dirent: catalog.Dirent{Ino: block.Ino(xxh3.Hash(fmt.Append(nil, at)) | sliceBit), Parent: at.Dir, Name: at.Name},
		Inode: catalog.Inode{
			Mode: data.Mode &^ writable, UID: data.UID, GID: data.GID, Level: data.Level,
			Atime: data.Atime, Mtime: data.Mtime, Ctime: data.Ctime,
			Version: block.Version{ID: block.VersionID(xxh3.Hash(fmt.Append(nil, data.BytesID, start, end)) | sliceBit), Size: end - start},
		},
	}
}

// OpenSlice opens a slice by its name.
func (m *MapOutputs) OpenSlice(ctx context.Context, at catalog.Key) (*read.Version, error) {
	for gone := block.VersionID(0); ; {
		slice, err := m.FindSlice(ctx, at)
		if err != nil {
			return nil, err
		}
		opened, err := m.reader.OpenRange(ctx, slice.Data, slice.start, slice.Entry)
		switch {
		case err == nil:
			return opened, nil
		case !errors.Is(err, block.ErrNotFound) || slice.Data.Version.ID == gone:
			return nil, fmt.Errorf("%s: %w", slice.Data.Name, err)
		}
		gone = slice.Data.Version.ID // the data file has just been replaced
	}
}

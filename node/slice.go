package node

import (
	"context"
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/master/catalog"
)

// A shuffle block that has no entry of its own is a slice of its map output's
// data file. It is read-only, and is not listed.

// sliceBit marks the inos and contents of slices. No real one has it.
const sliceBit = 1 << 63

// IsSlice reports whether an ino is a slice's. Those can be looked up only by name.
func IsSlice(ino block.Ino) bool { return ino&sliceBit != 0 }

// sliceFile is a slice as of one attempt of its map.
type sliceFile struct {
	entry *catalog.Entry
	data  master.View
	start int64
}

func (n *Node) findSlice(ctx context.Context, at catalog.Key) (sliceFile, error) {
	slice, ok := block.SliceOf(at.Name)
	if !ok || slice.First >= slice.End {
		return sliceFile{}, block.ErrNotFound
	}
	data, index, err := n.openOutput(ctx, at.Dir, slice.MapOutput)
	if err != nil {
		return sliceFile{}, err
	}
	defer index.close()
	offsets, err := readOffsets(ctx, index, data, slice)
	if err != nil {
		return sliceFile{}, err
	}
	start, end := offsets[0], offsets[len(offsets)-1]
	const writable = 0o222
	return sliceFile{data: data, start: start, entry: &catalog.Entry{
		Dirent: catalog.Dirent{Ino: block.Ino(xxh3.Hash(fmt.Append(nil, at)) | sliceBit), Parent: at.Dir, Name: at.Name},
		Inode: catalog.Inode{
			Mode: data.Mode &^ writable, UID: data.UID, GID: data.GID, Level: data.Level,
			Atime: data.Atime, Mtime: data.Mtime, Ctime: data.Ctime,
			Version: block.Version{ID: block.VersionID(xxh3.Hash(fmt.Append(nil, data.Origin, start, end)) | sliceBit), Size: end - start},
		},
	}}, nil
}

// OpenSlice opens a slice by its name.
func (n *Node) OpenSlice(ctx context.Context, at catalog.Key) (*Handle, error) {
	for gone := block.VersionID(0); ; {
		slice, err := n.findSlice(ctx, at)
		if err != nil {
			return nil, err
		}
		bytes, err := n.openPart(ctx, slice.data, slice.start, slice.start+slice.entry.Version.Size)
		if errors.Is(err, block.ErrNotFound) && slice.data.Version.ID != gone { // it has just been replaced
			gone = slice.data.Version.ID
			continue
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", slice.data.Name, err)
		}
		return n.handleOn(newReading(slice.entry, bytes)), nil
	}
}

// openPart opens a range of a version. From a peer it moves only that range, and
// leaves no copy, unless the version is compressed.
func (n *Node) openPart(ctx context.Context, view master.View, start, end int64) (whole bytesAt, err error) {
	switch version := view.Version; {
	case start == end:
		return nil, nil
	case version.Unpacked != 0 || n.store.State(version.ID).Tiers != 0:
		whole, err = n.openVersion(ctx, view)
	default:
		f := n.newFetch(version, block.RDD{}, view.Holders)
		f.readers++
		whole, err = &remoteReader{fetch: f, start: start, end: end}, f.holders.hold(ctx)
	}
	return shifted{whole, start}, err
}

// shifted is bytes from an offset on.
type shifted struct {
	bytesAt
	by int64
}

func (s shifted) readAt(ctx context.Context, p []byte, offset int64) error {
	return s.bytesAt.readAt(ctx, p, offset+s.by)
}

package block

import (
	"cmp"
	"fmt"
)

const (
	// ChunkSize is the unit of checksums and transfers. It is a stored format.
	ChunkSize = 1 << 20
	// MaxSize bounds a block, so that its checksums fit in one frame.
	MaxSize = 1 << 40
)

// Ino identifies a file or directory, across renames and versions.
type Ino uint64

// Root is the directory at the top of every mount.
const Root Ino = 1

// VersionID identifies a block's contents. A cluster never uses one twice.
type VersionID uint64

func (id VersionID) String() string { return fmt.Sprintf("%016x", uint64(id)) }

// Version describes one immutable state of a block. The zero Version is that
// of a file never closed, and reads as empty.
type Version struct {
	ID    VersionID
	Level Level
	// Size and Sums are those of the bytes as they are stored and sent.
	Size int64
	Sums Sums
	// Uncompressed, if not 0, means that the stored bytes are an indexed S2 stream, and is the
	// size that they decompress to.
	Uncompressed int64 `msgpack:"Unpacked,omitempty"`
}

// Length is the size of the block as a reader sees it.
func (v Version) Length() int64 { return cmp.Or(v.Uncompressed, v.Size) }

// Check refuses a version whose parts do not fit together.
func (v Version) Check() error {
	switch {
	case min(v.Size, v.Uncompressed) < 0 || max(v.Size, v.Uncompressed) > MaxSize:
		return ErrInvalid.Errorf("version %s: a block has 0 to %d bytes, not %d stored as %d", v.ID, MaxSize, v.Length(), v.Size)
	case v.Size == 0 && v.Uncompressed != 0:
		return ErrInvalid.Errorf("version %s: %d bytes cannot be stored as none", v.ID, v.Uncompressed)
	case len(v.Sums) != Chunks(v.Size)*sumSize:
		return ErrInvalid.Errorf("version %s: %d bytes of checksums do not fit a size of %d", v.ID, len(v.Sums), v.Size)
	}
	return v.Level.Check()
}

// IsHole reports whether one of the block's chunks is known to be all zeros.
func (v Version) IsHole(chunk int) bool {
	return v.Uncompressed == 0 && chunk < v.Sums.Len() && v.Sums.At(chunk) == HoleSum()
}

// Chunks is the number of chunks in size bytes.
func Chunks(size int64) int { return int((size + ChunkSize - 1) / ChunkSize) }

// ChunkSpan gives the offset and length of a chunk of a block of size bytes.
func ChunkSpan(size int64, chunk int) (offset int64, length int) {
	offset = int64(chunk) * ChunkSize
	return offset, int(min(ChunkSize, size-offset))
}

package volume

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/layout"
)

// statBlock is the unit of Stat_t.Blocks.
const statBlock = 512

// Fstat is fstat(2).
func Fstat(file *os.File) (unix.Stat_t, error) {
	var st unix.Stat_t
	err := unix.Fstat(int(file.Fd()), &st)
	return st, os.NewSyscallError("fstat", err)
}

// Footprint is the space that a file counts for. Its holes are free, and so is whatever
// its filesystem has allocated beyond its size.
func Footprint(st *unix.Stat_t) int64 { return FootprintAfter(st, 0, 0) }

// FootprintAfter is the most that a file counts for after a change that ends at an
// offset, and allocates up to so many bytes.
func FootprintAfter(st *unix.Stat_t, end, allocates int64) int64 {
	return layout.RoundUp(min(max(st.Size, end), st.Blocks*statBlock+allocates))
}

// Preallocated is the space that a file has been given beyond its footprint.
func Preallocated(st *unix.Stat_t) int64 { return max(st.Blocks*statBlock-Footprint(st), 0) }

// NextData returns the first offset, from this one up to size, that is not in a hole.
func NextData(file *os.File, offset, size int64) int64 {
	data, err := unix.Seek(int(file.Fd()), offset, unix.SEEK_DATA)
	switch {
	case errors.Is(err, unix.ENXIO):
		return size
	case err != nil:
		return offset
	}
	return min(data, size)
}

// CopyData copies the first size bytes of a file to an empty one, keeping holes.
func CopyData(to, from *os.File, size int64) error {
	if err := to.Truncate(size); err != nil {
		return err
	}
	buffer := block.NewBuffer()
	defer buffer.Free()
	for offset := NextData(from, 0, size); offset < size; offset = NextData(from, offset, size) {
		n, err := io.CopyBuffer(io.NewOffsetWriter(to, offset), io.NewSectionReader(from, offset, min(block.ChunkSize, size-offset)), buffer[:])
		if err != nil {
			return err
		} else if n == 0 {
			return io.ErrUnexpectedEOF
		}
		offset += n
	}
	return nil
}

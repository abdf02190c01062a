package checksum

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/volume"
)

// maxSector is the largest unit that Linux's filesystems want a direct read in.
const maxSector = 64 << 10

// Direct checks a file one chunk at a time. It reads the medium and not the page cache,
// where the filesystem allows that.
type Direct struct {
	file    *os.File
	version block.Version
	buffer  []byte
}

// NewDirect prepares to check a file against a version. It sets O_DIRECT on the descriptor.
func NewDirect(file *os.File, v block.Version) (*Direct, error) {
	bypassCache(file)
	// The buffer is no larger than need be, since each read fills it.
	buffer, err := alignedBuffer(int(min(block.ChunkSize, (v.Size/maxSector+1)*maxSector)))
	if err != nil {
		return nil, err
	}
	return &Direct{file, v, buffer}, nil
}

// bypassCache sets O_DIRECT. A filesystem without direct reads refuses that, and is read through the page cache.
func bypassCache(file *os.File) {
	_, _ = unix.FcntlInt(file.Fd(), unix.F_SETFL, unix.O_DIRECT|unix.O_NOATIME)
}

// alignedBuffer returns a mapping, since a direct read needs aligned memory.
func alignedBuffer(size int) ([]byte, error) {
	buffer, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	return buffer, os.NewSyscallError("mmap", err)
}

// IsRightHole reports whether a chunk is a hole and should be all zeros, so that it needs no read.
func (d *Direct) IsRightHole(chunk int) bool {
	return d.version.Sums.At(chunk) == block.HoleSum() && isHole(d.file, d.version.Size, chunk)
}

// Verify fails with ErrMismatch, ErrShort or the error of a read, unless a chunk is right.
func (d *Direct) Verify(chunk int) error {
	offset, length := block.ChunkSpan(d.version.Size, chunk)
	for done := 0; done < length; {
		// A direct read must be of whole sectors, so this asks for all the rest of the buffer.
		n, err := unix.Pread(int(d.file.Fd()), d.buffer[done:], offset+int64(done))
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return &os.PathError{Op: "read", Path: d.file.Name(), Err: err}
		case n == 0:
			return ErrShort
		default:
			done += n
		}
	}
	if block.SumOf(d.buffer[:length]) != d.version.Sums.At(chunk) {
		return ErrMismatch
	}
	return nil
}

// Close frees the buffer, and leaves the file open.
func (d *Direct) Close() { volume.Unmap(d.buffer) }

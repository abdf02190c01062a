package store

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
)

// maxSector is the largest unit that Linux's filesystems want a direct read in.
const maxSector = 64 << 10

// Scrub checks a copy against its checksums, reading the medium and not the
// page cache where the filesystem allows. It calls pace before each chunk, and
// gives up with pace's error. It is not a use of the copy, and does not keep it
// from being evicted. A copy that fails is unlisted, with block.ErrCorrupt.
func (s *Store) Scrub(v block.Version, pace func(bytes int) error) error {
	s.mu.Lock()
	c, ok := s.copies[v.ID]
	s.mu.Unlock()
	if !ok {
		return block.ErrNotFound
	} else if c.drafted {
		return nil // just summed, and it may yet be unsealed and changed
	}
	r := &Reader{store: s, blob: c.blob, at: c.place(v.ID), id: v.ID, size: v.Size}
	err := r.open()
	defer r.File.Close()
	if err != nil {
		return err
	}
	// Refused by a filesystem without direct reads.
	_, _ = unix.FcntlInt(r.File.Fd(), unix.F_SETFL, unix.O_DIRECT|unix.O_NOATIME)
	// A mapping is aligned. It is no larger than need be, since a read fills it all.
	size := min(block.ChunkSize, (v.Size/maxSector+1)*maxSector)
	buffer, err := unix.Mmap(-1, 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return os.NewSyscallError("mmap", err)
	}
	defer func() { _ = unix.Munmap(buffer) }()
	for chunk := range block.Chunks(v.Size) {
		offset, length := block.ChunkSpan(v.Size, chunk)
		if length == block.ChunkSize && v.Sums.At(chunk) == block.HoleSum() && nextData(r.File, offset, v.Size) >= offset+block.ChunkSize {
			continue
		}
		if err := pace(length); err != nil {
			return err
		}
		if s.State(v.ID).Tiers == 0 {
			return block.ErrNotFound
		}
		if err := readAligned(r.File, buffer, offset, length); err != nil {
			return r.condemn(err)
		}
		if block.SumOf(buffer[:length]) != v.Sums.At(chunk) {
			return r.condemn(errMismatch)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	r.noteIfOverlong()
	return nil
}

// readAligned reads at least length bytes. It asks for the whole buffer, since
// a direct read must be of whole sectors.
func readAligned(file *os.File, buffer []byte, offset int64, length int) error {
	for done := 0; done < length; {
		n, err := unix.Pread(int(file.Fd()), buffer[done:], offset+int64(done))
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return &os.PathError{Op: "read", Path: file.Name(), Err: err}
		case n == 0:
			return errShort
		default:
			done += n
		}
	}
	return nil
}

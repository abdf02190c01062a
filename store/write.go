package store

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
)

// AtEnd is the offset of a write that appends.
const AtEnd = -1

var errTooLarge = block.ErrTooLarge.Errorf("a block can hold at most %s", bytesOf(block.MaxSize))

// WriteAt writes all of p, or refuses it for lack of room.
func (d *Writer) WriteAt(p []byte, offset int64) error {
	if len(p) == block.ChunkSize && offset%block.ChunkSize == 0 {
		return d.WriteChunk(p, offset, block.SumOf(p))
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.write(p, offset)
}

// WriteChunk writes a chunk whose checksum the caller has computed.
func (d *Writer) WriteChunk(p []byte, offset int64, sum block.Sum) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	err := d.write(p, offset)
	if err == nil && len(p) == block.ChunkSize {
		d.known[int(offset/block.ChunkSize)] = sum
	}
	return err
}

func (d *Writer) write(p []byte, offset int64) error {
	if offset == AtEnd {
		st, err := d.stat()
		if err != nil {
			return err
		}
		offset = st.Size
	}
	length := int64(len(p))
	if err := d.prepareChange(offset, offset+length, length); err != nil {
		return err
	}
	return d.at.vol.doubt(d.at.vol.calls.time(func() error {
		_, err := d.out.WriteAt(p, offset)
		return err
	}))
}

// Truncate sets the draft's size. Growth is a hole.
func (d *Writer) Truncate(size int64) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	st, err := d.stat()
	if err != nil {
		return err
	}
	if size >= 0 && (size < d.shared || d.isPrefix && size <= d.prefix) {
		d.known.forget(size, st.Size)
		return d.shrinkShared(size)
	}
	if err := d.prepareChange(min(size, st.Size), max(size, st.Size), 0); err != nil {
		return err
	}
	return d.at.vol.doubt(d.out.Truncate(size))
}

// Allocate is fallocate(2), for the modes that move no bytes.
func (d *Writer) Allocate(mode uint32, offset, length int64) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	from, fills := offset, length
	switch mode {
	case unix.FALLOC_FL_KEEP_SIZE:
		return nil // a hint, and space past the end would escape the budget
	case unix.FALLOC_FL_KEEP_SIZE | unix.FALLOC_FL_PUNCH_HOLE:
		fills = 0
	case 0:
		from = max(offset, d.shared) // no byte changes
	default:
		return block.ErrUnsupported
	}
	if err := d.prepareChange(from, offset+length, fills); err != nil {
		return err
	}
	return os.NewSyscallError("fallocate", unix.Fallocate(int(d.out.Fd()), mode, offset, length))
}

// SetModified sets when the draft was last written, in Unix nanoseconds.
func (d *Writer) SetModified(modified int64) error {
	d.mu.RLock()
	defer d.mu.RUnlock()
	times := []unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(modified)}
	return d.at.wrap("set times", d.at.vol.atRoot(func(root int) error { return unix.UtimesNanoAt(root, d.at.name, times, 0) }))
}

// prepareChange readies the draft for a change to [from, to) that takes up to
// fills more bytes of space.
func (d *Writer) prepareChange(from, to, fills int64) error {
	if from < 0 || to < 0 || to > block.MaxSize {
		return errTooLarge
	}
	if from < d.shared || d.isPrefix {
		st, err := d.stat()
		if err == nil {
			err = d.move(st.Size, 0)
		}
		if err != nil {
			return err
		}
	}
	if d.loan != nil && fills == 0 { // it may free space
		d.at.vol.loans.check()
	}
	err := d.prepareInPlace(from, to, fills)
	if !errors.Is(err, block.ErrNoSpace) || d.at.vol.tier != block.Disk || d.lent || d.spec.Size != 0 {
		return err
	}
	// Another disk may have room for all of it.
	if st, failure := d.stat(); failure != nil || d.move(st.Size, footprint(&st)+fills, d.at.vol) != nil {
		return err
	}
	return d.prepareInPlace(from, to, fills)
}

func (d *Writer) prepareInPlace(from, to, fills int64) (err error) {
	if d.out == nil {
		if d.out, err = d.at.open(unix.O_WRONLY); err != nil {
			return err
		}
	}
	d.known.forget(from, to)
	if d.spec.Role == block.Cached {
		return nil // charged in full from the start
	}
	st, err := stat(d.file)
	if err != nil {
		return err
	}
	evictions, err := d.reserve(footprintAfter(&st, to, fills), fills > 0)
	awaitAll(evictions)
	return err
}

func (s *Store) errMemoryFull(size int64, spec Spec) error {
	if spec.Gentle {
		return block.ErrNoSpace.Errorf("%s does not fit in memory without evicting a replica", bytesOf(size))
	}
	return block.ErrNoSpace.Errorf("%s does not fit in a memory budget of %s", bytesOf(size), bytesOf(s.memory.budget-s.memory.reserved))
}

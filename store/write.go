package store

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/index"
	"github.com/blockfs/blockfs/store/internal/layout"
	"github.com/blockfs/blockfs/store/internal/volume"
)

// AtEnd is the offset of a write that appends.
const AtEnd = -1

var errTooLarge = block.ErrTooLarge.Errorf("a block can hold at most %s", layout.FormatSize(block.MaxSize))

// WriteAt writes all of p, or refuses it for lack of room.
func (w *Writer) WriteAt(p []byte, offset int64) error {
	if len(p) == block.ChunkSize && offset%block.ChunkSize == 0 {
		return w.WriteChunk(p, offset, block.SumOf(p))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.write(p, offset)
}

// WriteChunk writes a chunk whose checksum the caller has computed.
func (w *Writer) WriteChunk(p []byte, offset int64, sum block.Sum) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	err := w.write(p, offset)
	if err == nil && len(p) == block.ChunkSize {
		w.sums.Set(int(offset/block.ChunkSize), sum)
	}
	return err
}

func (w *Writer) write(p []byte, offset int64) error {
	if offset == AtEnd {
		st, err := w.stat()
		if err != nil {
			return err
		}
		offset = st.Size
	}
	length := int64(len(p))
	if err := w.prepareChange(offset, offset+length, length); err != nil {
		return err
	}
	return w.volume.NoteFailure(w.volume.Time(func() error {
		_, err := w.out.WriteAt(p, offset)
		return err
	}))
}

// Truncate sets the draft's size. What it adds is a hole.
func (w *Writer) Truncate(size int64) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	st, err := w.stat()
	if err != nil {
		return err
	}
	if size >= 0 && w.cutsBase(size) {
		w.sums.Forget(size, st.Size)
		return w.shrinkShared(size)
	}
	if err := w.prepareChange(min(size, st.Size), max(size, st.Size), 0); err != nil {
		return err
	}
	return w.volume.NoteFailure(w.out.Truncate(size))
}

// Allocate is fallocate(2), for the modes that move no bytes.
func (w *Writer) Allocate(mode uint32, offset, length int64) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	from, allocates := offset, length
	switch mode {
	case unix.FALLOC_FL_KEEP_SIZE:
		return nil // it is only a hint, and space past the end would escape the budget
	case unix.FALLOC_FL_KEEP_SIZE | unix.FALLOC_FL_PUNCH_HOLE:
		allocates = 0
	case 0:
		from = max(offset, w.baseBytes()) // it changes no byte, so an extension need not move
	default:
		return block.ErrUnsupported
	}
	if err := w.prepareChange(from, offset+length, allocates); err != nil {
		return err
	}
	return os.NewSyscallError("fallocate", unix.Fallocate(int(w.out.Fd()), mode, offset, length))
}

// SetModified sets when the draft was last written, in Unix nanoseconds.
func (w *Writer) SetModified(modified int64) error {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.path.SetModified(modified)
}

// baseBytes is how many leading bytes of an extension are its base's. It is 0 for any other draft.
func (w *Writer) baseBytes() int64 {
	if w.share.Mode == index.Extension {
		return w.share.Size
	}
	return 0
}

// prepareChange readies the draft for a change to [from, to) that allocates up to so many
// bytes. It moves the draft if the change would touch its base, or its disk is full.
func (w *Writer) prepareChange(from, to, allocates int64) error {
	if from < 0 || to < 0 || to > block.MaxSize {
		return errTooLarge
	}
	if from < w.baseBytes() || w.share.Mode == index.Prefix {
		st, err := w.stat()
		if err == nil {
			err = w.move(st.Size, index.Placement{})
		}
		if err != nil {
			return err
		}
	}
	if w.watch != nil && allocates == 0 { // the change may free space
		w.volume.monitor.Check()
	}
	w.sums.Forget(from, to)
	err := w.prepareFile(to, allocates)
	if errors.Is(err, block.ErrNoSpace) && w.moveToAnotherDisk(allocates) {
		return w.prepareFile(to, allocates)
	}
	return err
}

// moveToAnotherDisk reports whether it has moved the draft to a disk with room for so many
// more bytes. The kernel cannot be given another file, and a draft whose size was given has
// had its choice of disk.
func (w *Writer) moveToAnotherDisk(more int64) bool {
	if w.volume.Tier() != block.Disk || w.watch != nil || w.spec.Size != 0 {
		return false
	}
	st, err := w.stat()
	return err == nil && w.move(st.Size, index.Placement{Size: volume.Footprint(&st) + more, Avoid: []*index.Volume{w.volume.record}}) == nil
}

// prepareFile opens the draft's file for writing, and makes room on its volume for a change
// that ends at an offset and allocates up to so many bytes.
func (w *Writer) prepareFile(end, allocates int64) (err error) {
	if w.out == nil {
		if w.out, err = w.path.Open(unix.O_WRONLY); err != nil {
			return err
		}
	}
	if w.spec.Role == block.Cached {
		return nil // it was charged in full when it began
	}
	st, err := volume.Fstat(w.file)
	if err != nil {
		return err
	}
	w.volume.meter.MeasureIfNearlyFull()
	evictions, err := w.store.index.Grow(w.draft, volume.FootprintAfter(&st, end, allocates), allocates > 0)
	w.store.deleter.Run(evictions)
	return err
}

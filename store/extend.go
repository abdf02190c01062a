package store

import (
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/index"
	"github.com/blockfs/blockfs/store/internal/volume"
)

// Extend starts a draft that holds the bytes of a version, its base. Where it is safe,
// the two share one file, so that an append costs only what it adds.
func (s *Store) Extend(base *Reader, v block.Version, spec Spec) (*Writer, error) {
	w, err := s.startFromBase(base, v.Size, spec)
	if err == nil {
		w.sums.SetLeading(v.Sums, int(v.Size/block.ChunkSize))
	}
	return w, err
}

// ExtendFrom is Extend, and then adds the bytes that another draft has beyond the base's size.
func (s *Store) ExtendFrom(base *Reader, v block.Version, from *Writer, spec Spec) (*Writer, error) {
	w, err := s.Extend(base, v, spec)
	if err != nil {
		return nil, err
	}
	if err := w.copyTail(from, v.Size); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// copyTail copies a draft's bytes from an offset on, and leaves its holes as holes. It takes w.mu itself.
func (w *Writer) copyTail(from *Writer, offset int64) error {
	size, _, err := from.Stat()
	if err != nil {
		return err
	}
	buffer := block.NewBuffer()
	defer buffer.Free()
	for offset = from.NextData(offset, size); offset < size; offset = from.NextData(offset, size) {
		piece := buffer[:min(block.ChunkSize-offset%block.ChunkSize, size-offset)]
		if _, err := from.ReadAt(piece, offset); err != nil {
			return err
		}
		if err := w.WriteAt(piece, offset); err != nil {
			return err
		}
		offset += int64(len(piece))
	}
	return w.Truncate(size)
}

func (s *Store) startFromBase(base *Reader, size int64, spec Spec) (*Writer, error) {
	w := s.newWriter(spec)
	if w.startAsExtension(base) || s.index.CopyWouldEvict(base.copy.File, size) && w.startAsPrefix(base) {
		return w, nil
	}
	err := w.createCopy(base.File, size, index.Placement{})
	if err == nil {
		return w, nil
	}
	// The first change may be a shrink, which needs no copy. Any other will try to copy again.
	if w = s.newWriter(spec); block.KindOf(err) == block.ErrNoSpace && w.startAsPrefix(base) {
		return w, nil
	}
	return nil, err
}

// startAsExtension lets a new draft add to its base's file, if that holds the base and
// nothing more, and nobody would see it grow.
func (w *Writer) startAsExtension(base *Reader) bool {
	x, pool, f := w.store.index, w.store.memory.pool, base.copy.File
	if base.copy.Size == 0 || !pool.beginExtension(attachmentOf(f.Volume())) {
		return false
	}
	if x.BeginExtension(f, w.spec.Level) {
		if base.isWholeFile() && w.linkToBase(base) {
			w.setShare(index.Share{Mode: index.Extension, Size: base.copy.Size})
			return true
		}
		x.CancelExtension(f)
	}
	pool.endExtension(attachmentOf(f.Volume()))
	return false
}

// linkToBase gives a new draft its base's file. It reports false if the base has been
// dropped meanwhile, or the filesystem has no hard links.
func (w *Writer) linkToBase(base *Reader) bool {
	x, f := w.store.index, base.copy.File
	if w.linkFile(x.NewDraftIn(f, w.spec.forIndex(), w.needsTempName()), pathOf(base.copy)) != nil {
		return false
	}
	// The file may have changed since the base was opened. If fstat fails, the stamp matches nothing.
	st, _ := volume.Fstat(w.file)
	x.ObserveStamp(f, infoOf(&st).Stamp)
	return true
}

// endExtension lets others extend or serve the base's file again. The draft keeps its link to it.
func (w *Writer) endExtension() {
	w.store.memory.pool.endExtension(w.volume)
	w.store.index.EndExtension(w.draft)
	w.setShare(index.Share{})
}

// undoExtension cuts off what an unsealed draft has added to its base's file.
func (w *Writer) undoExtension() error {
	file, err := w.path.Open(unix.O_WRONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := file.Truncate(w.share.Size); err != nil {
		return err
	}
	st, err := volume.Fstat(file)
	if err == nil {
		w.store.index.ExtensionUndone(w.draft.File(), w.share.Size, infoOf(&st))
	}
	return err
}

func (w *Writer) setShare(share index.Share) {
	w.fileMu.Lock()
	defer w.fileMu.Unlock()
	w.share = share
}

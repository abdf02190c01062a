package store

import (
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
)

// Extend starts a draft that holds the bytes of a version. Where it is safe,
// the two share one file, so that an append costs only what it adds.
func (s *Store) Extend(base *Reader, v block.Version, spec Spec) (*Writer, error) {
	d := s.newDraft(spec)
	d.known = leadingSums(v.Sums, int(v.Size/block.ChunkSize))
	if d.share(base) || s.copyWouldEvict(base.blob, v.Size) && d.startAsPrefix(base) {
		return d, nil
	}
	err := d.startFrom(base.File, v.Size, 0, nil)
	if err == nil {
		return d, nil
	}
	// The change may be a shrink, which needs no copy. Any other will try again.
	if d = s.newDraft(spec); block.KindOf(err) == block.ErrNoSpace && d.startAsPrefix(base) {
		d.known = leadingSums(v.Sums, int(v.Size/block.ChunkSize))
		return d, nil
	}
	return nil, err
}

// Copy starts a draft with a copy of the bytes of a file.
func (s *Store) Copy(file *os.File, spec Spec) (*Writer, error) {
	size, err := s.sizeOf(file)
	if err != nil {
		return nil, err
	}
	return s.copyFirst(file, size, spec)
}

func (s *Store) copyFirst(file *os.File, size int64, spec Spec) (*Writer, error) {
	d := s.newDraft(spec)
	if err := d.startFrom(file, size, 0, nil); err != nil {
		return nil, err
	}
	return d, nil
}

// suits reports whether a blob is where a replica at a level belongs. It needs s.mu.
func (s *Store) suits(b *blob, level block.Level) bool {
	return (b.vol.tier == block.Disk) == level.Disk() && (!b.resident || b.pinned || level.Memory())
}

// suitsBase reports whether the draft may be in its base's file. It needs Store.mu.
func (d *Writer) suitsBase(base *Reader) bool {
	b := base.blob
	return b.role == block.Replica && d.store.suits(b, d.spec.Level) && b.vol.lost == nil
}

// share lets the draft add to its base's file, unless the kernel is serving that
// file to readers, who would see it grow.
func (d *Writer) share(base *Reader) bool {
	s, b := d.store, base.blob
	if !s.lanes.beginExtension(b.vol) {
		return false
	}
	s.mu.Lock()
	free := base.size > 0 && d.suitsBase(base) && b.lent == 0 && !b.extending
	b.extending = b.extending || free
	s.mu.Unlock()
	if free && base.exact() && d.linkToBase(base) {
		d.shared = base.size
		return true
	}
	s.lanes.endExtension(b.vol)
	if free {
		s.mu.Lock()
		defer s.mu.Unlock()
		b.extending = false
	}
	return false
}

// endExtension undoes share, but for the link.
func (d *Writer) endExtension() {
	s := d.store
	s.lanes.endExtension(d.blob.vol)
	s.mu.Lock()
	defer s.mu.Unlock()
	d.stage(0)
	d.blob.extending, d.shared = false, 0
}

// linkToBase gives a new draft its base's blob and file. It fails if the base has
// been dropped meanwhile, or the filesystem has no links.
func (d *Writer) linkToBase(base *Reader) bool {
	s, b := d.store, base.blob
	s.mu.Lock()
	d.blob = b
	d.name()
	s.mu.Unlock()
	if base.at.linkTo(d.at) != nil {
		return false
	}
	var st unix.Stat_t
	file, err := d.at.open(unix.O_RDONLY)
	if err == nil {
		st, _ = stat(file) // or else the proof goes
	}
	s.mu.Lock()
	defer s.unlock()
	if err != nil {
		s.throwAway(d.at)
		return false
	}
	if stampOf(&st) != b.proof.stamp {
		b.proof = proof{} // changed since the base was opened
	}
	d.file = file
	b.users++
	return true
}

// startFrom gives the draft a file of its own, with the first bytes of another, where
// there is room for at least so many.
func (d *Writer) startFrom(from *os.File, size, room int64, avoid []*volume) error {
	st, err := stat(from)
	if err != nil {
		return err
	}
	fills := min(footprint(&st), pages(size))
	if err := d.start(max(fills, room), nil, avoid); err != nil {
		return err
	}
	known := d.known
	d.known = knownSums{}
	if err = d.prepareInPlace(0, size, min(fills, size)); err == nil {
		err = d.at.vol.doubt(copyData(d.out, from, size))
	}
	if err != nil {
		d.abandonFile()
	}
	d.known = known
	return err
}

// move takes the draft's first size bytes to a new file of its own, where there
// is room for so many.
func (d *Writer) move(size, room int64, avoid ...*volume) error {
	own := d.store.newDraft(d.spec)
	own.at = d.at // taken, so that it chooses another name
	if err := own.startFrom(d.file, size, room, avoid); err != nil {
		return err
	}
	if d.kept != nil {
		if err := own.keepAs(d.kept.name); err != nil {
			own.abandonFile()
			return err
		}
		if *own.kept != *d.kept {
			d.store.warnIf(d.kept.remove())
		}
	}
	old := d.file
	d.releaseFile()
	d.fileMu.Lock()
	d.file, d.isPrefix = own.file, false
	d.fileMu.Unlock()
	old.Close()
	d.store.mu.Lock()
	defer d.store.mu.Unlock()
	d.blob, d.at, d.temp, d.out, d.kept = own.blob, own.at, own.temp, own.out, own.kept
	d.stage(own.staged)
	own.stage(0)
	return nil
}

// undoExtension cuts off what an unsealed draft added to its base's file.
func (d *Writer) undoExtension() error {
	file, err := d.at.open(unix.O_WRONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := file.Truncate(d.shared); err != nil {
		return err
	}
	st, err := stat(file)
	if err == nil { // a seal may have charged for more
		d.store.mu.Lock()
		defer d.store.mu.Unlock()
		d.store.recharge(d.blob, min(d.blob.charge, footprint(&st)))
		d.blob.proof = proof{stampOf(&st), min(d.blob.proof.bytes, d.shared)}
	}
	return err
}

// copyData copies the first size bytes of a file to an empty one, keeping holes.
func copyData(to, from *os.File, size int64) error {
	if err := to.Truncate(size); err != nil {
		return err
	}
	buffer := block.NewBuffer()
	defer buffer.Free()
	for offset := nextData(from, 0, size); offset < size; offset = nextData(from, offset, size) {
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

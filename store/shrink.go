package store

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
)

// A draft that cuts its base short gets a copy of what is left. Where there is no
// room for one, it becomes a prefix of its base's file, which it must not change.
// The rest of that file is trimmed once the longer versions and their readers are gone.

// shrinkShared cuts a draft down to fewer bytes than it shares with its base.
func (d *Writer) shrinkShared(size int64) error {
	if size == 0 || !d.store.copyWouldEvict(d.blob, size) {
		if err := d.move(size, 0); err == nil || block.KindOf(err) != block.ErrNoSpace {
			return err
		}
	}
	if d.shared > 0 {
		if err := d.undoExtension(); err != nil {
			return err
		}
		d.endExtension()
	}
	d.setPrefix(size)
	if d.kept != nil {
		return d.rename(d.kept.name)
	}
	return nil
}

// copyWouldEvict reports whether a blob is in memory, with no room beside it for so many bytes.
func (s *Store) copyWouldEvict(b *blob, size int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return b.vol.tier == block.Memory && min(pages(size), b.charge) > b.vol.room()
}

// startAsPrefix makes a new draft a prefix of its base's file, if it can.
func (d *Writer) startAsPrefix(base *Reader) bool {
	s := d.store
	s.mu.Lock()
	suits := d.suitsBase(base)
	s.mu.Unlock()
	if !suits || !d.linkToBase(base) {
		return false
	}
	d.setPrefix(base.size)
	return true
}

// startAsEmptyPrefix empties a file on a filesystem that cannot even make another.
func (d *Writer) startAsEmptyPrefix() bool {
	if d.spec.Role != block.Replica || d.spec.Size != 0 {
		return false
	}
	base, err := d.store.OpenUnchecked(d.spec.Replaces, 0)
	if err != nil {
		return false
	}
	defer base.Close()
	return d.startAsPrefix(base)
}

func (d *Writer) setPrefix(size int64) {
	d.fileMu.Lock()
	d.isPrefix, d.prefix = true, size
	d.fileMu.Unlock()
	d.store.mu.Lock()
	defer d.store.mu.Unlock()
	d.store.prefixes[d.file] = size
}

// stat describes the draft's own part of its file. It needs d.mu or d.fileMu.
func (d *Writer) stat() (unix.Stat_t, error) {
	st, err := stat(d.file)
	if d.isPrefix {
		st.Size = d.prefix
	}
	return st, err
}

// sizeOf is the size of a file, or of the draft that is a prefix of it.
func (s *Store) sizeOf(file *os.File) (int64, error) {
	s.mu.Lock()
	size, isPrefix := s.prefixes[file]
	s.mu.Unlock()
	if isPrefix {
		return size, nil
	}
	st, err := stat(file)
	return st.Size, err
}

// noteIfOverlong finds the files that were still to be trimmed at the last stop.
// The reader must have passed a check, which vouches for its size. It needs Store.mu.
func (r *Reader) noteIfOverlong() {
	if s := r.store; r.stamp.size > r.size && !r.blob.extending && s.copies[r.id].blob == r.blob {
		s.overlong[r.id] = r.size
	}
}

func (s *Store) hasOverlong(v *volume) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id := range s.overlong {
		if s.copies[id].blob.vol == v {
			return true
		}
	}
	return false
}

// trim frees the ends of a volume's files that no version or reader needs any more.
func (s *Store) trim(v *volume) {
	type overlongCopy struct {
		blob *blob
		at   place
		id   block.VersionID
		size int64
	}
	var unused []overlongCopy
	s.mu.Lock()
	for id, size := range s.overlong {
		c := s.copies[id]
		if b := c.blob; b.vol == v && b.users == 0 && len(b.versions.all()) == 1 {
			b.users, b.extending = 1, true // so that no draft adds to it meanwhile
			unused = append(unused, overlongCopy{b, c.place(id), id, size})
		}
	}
	s.mu.Unlock()
	for _, c := range unused {
		before, after, err := s.truncateIfUnshared(c.blob, c.at, c.size)
		s.mu.Lock()
		if b := c.blob; !errors.Is(err, errShared) {
			delete(s.overlong, c.id)
			if err == nil {
				s.recharge(b, min(b.charge, footprint(&after)))
				s.residents.review(b)
			}
			if err == nil && b.proof.stamp == stampOf(&before) {
				b.proof = proof{stampOf(&after), min(b.proof.bytes, c.size)}
			}
		}
		c.blob.extending = false
		s.release(c.blob)
		s.unlock()
	}
}

var errShared = errors.New("the file has another name, or is open")

// truncateIfUnshared spares a file that a kept draft has too, or that someone whom
// the store does not know still reads: through a mapping, or as a node on this host.
func (s *Store) truncateIfUnshared(b *blob, at place, size int64) (before, after unix.Stat_t, err error) {
	if before, err = at.stat(); err == nil && before.Nlink > 1 {
		err = errShared
	}
	if err != nil {
		return before, after, err
	}
	file, err := at.open(unix.O_WRONLY)
	if err != nil {
		return before, after, err
	}
	defer file.Close()
	s.residents.forget(b) // whose mapping would count as a reader
	if leaseRefused(file, unix.F_WRLCK) {
		return before, after, errShared
	}
	at.vol.loans.check()
	if err = file.Truncate(min(size, before.Size)); err == nil {
		after, err = stat(file)
	}
	return before, after, err
}

package store

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
)

// Reader is an open copy. Only the version's first Size bytes of File are its own.
type Reader struct {
	File        *os.File
	WasInMemory bool // when Open found it

	store *Store
	blob  *blob
	at    place
	id    block.VersionID
	size  int64
	stamp stamp // of File, when it was opened
	lent  bool
}

// Open opens the copy of a version for use on this node: it checks a copy that
// was found on a disk, whose file has changed since, or that must be read from its
// disk again, and promotes one that belongs in memory. A copy that fails is unlisted,
// with block.ErrCorrupt.
func (s *Store) Open(v block.Version, rdd block.RDD) (*Reader, error) {
	r, err := s.OpenUnchecked(v.ID, v.Size)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	proven, old, charge := r.proven(), r.checkIsOld(), r.blob.charge
	s.mu.Unlock()
	if !proven || old && !isCached(r.File, r.size, min(r.size, charge)) {
		if err := r.Verify(v); err != nil {
			r.Close()
			return nil, err
		}
	}
	s.mu.Lock()
	defer s.unlock()
	r.blob.rdd, r.WasInMemory = rdd, r.blob.resident || r.blob.vol.tier == block.Memory
	s.promote(r.blob, Spec{Level: v.Level, RDD: rdd})
	s.touch(r.blob)
	return r, nil
}

// OpenUnchecked opens a copy for someone who will check the bytes themselves.
func (s *Store) OpenUnchecked(id block.VersionID, size int64) (*Reader, error) {
	s.mu.Lock()
	c, ok := s.copies[id]
	if !ok {
		s.mu.Unlock()
		return nil, block.ErrNotFound
	}
	c.blob.users++
	s.touch(c.blob)
	s.mu.Unlock()
	return s.read(c.blob, c.place(id), id, size)
}

// read opens a blob that already counts the reader among its users.
func (s *Store) read(b *blob, at place, id block.VersionID, size int64) (*Reader, error) {
	r := &Reader{store: s, blob: b, at: at, id: id, size: size}
	if err := r.open(); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Reader) open() (err error) {
	var st unix.Stat_t
	if r.File, err = r.at.open(unix.O_RDONLY); err == nil {
		st, err = stat(r.File)
	}
	switch {
	case err == nil && st.Size < r.size:
		return r.condemn(errShort)
	case os.IsNotExist(err), isDiskFault(err):
		return r.condemn(err)
	}
	r.stamp = stampOf(&st)
	return err
}

// TryPassthrough reports whether File holds the version and nothing more, so that
// the kernel can serve it. If so, that stays true until Close.
func (r *Reader) TryPassthrough() bool {
	s, b := r.store, r.blob
	s.mu.Lock()
	if lent := r.lent; lent || b.extending {
		s.mu.Unlock()
		return lent
	}
	b.lent++ // so that no draft adds to the file while it is measured
	s.mu.Unlock()
	exact := r.exact()
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.lent || !exact {
		b.lent--
	}
	r.lent = r.lent || exact
	return r.lent
}

func (r *Reader) exact() bool {
	st, err := stat(r.File)
	return err == nil && st.Size == r.size
}

// Touch counts another use of the copy.
func (r *Reader) Touch() {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	r.store.touch(r.blob)
}

// Path returns where a copy on disk can be opened, or "" for one in memory.
func (r *Reader) Path() string {
	if r.blob.vol.tier != block.Disk {
		return ""
	}
	return r.at.path()
}

// Close ends the read.
func (r *Reader) Close() {
	s := r.store
	s.mu.Lock()
	if r.lent {
		r.blob.lent--
	}
	s.release(r.blob)
	s.unlock()
	if r.File != nil {
		r.File.Close()
	}
}

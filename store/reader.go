package store

import (
	"bytes"
	"os"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
)

// Reader is an open copy. Only the version's first Size bytes of File are its own.
type Reader struct {
	File *os.File

	store *Store
	blob  *blob
	at    place
	id    block.VersionID
	size  int64
	lent  bool
}

// Open opens the copy of a version for use on this node: it checks a copy that
// was found at the start, and promotes one that belongs in memory. A copy that
// fails is unlisted, with block.ErrCorrupt.
func (s *Store) Open(v block.Version, rdd block.RDD) (*Reader, error) {
	r, err := s.OpenUnchecked(v.ID, v.Size)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	verified := r.blob.verified
	s.mu.Unlock()
	if !verified {
		if err := r.Verify(v); err != nil {
			r.Close()
			return nil, err
		}
	}
	s.mu.Lock()
	defer s.unlock()
	r.blob.rdd = rdd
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
	if r.File, err = r.at.open(unix.O_RDONLY); os.IsNotExist(err) {
		return r.condemn("its file is missing")
	} else if err != nil {
		return err
	}
	st, err := stat(r.File)
	if err == nil && st.Size < r.size {
		return r.condemn("its file is too short")
	}
	return err
}

// Verify checks the whole copy against its checksums, and unlists it if it fails.
func (r *Reader) Verify(v block.Version) error {
	_, err, _ := r.store.verifying.Do(r.at.path(), func() (any, error) {
		sums, err := sumFile(r.File, v.Size, nil)
		if err != nil {
			return nil, r.condemn(err.Error())
		}
		if !bytes.Equal(sums, v.Sums) {
			return nil, r.condemn("its bytes do not match their checksums")
		}
		r.store.mu.Lock()
		defer r.store.mu.Unlock()
		r.blob.verified = true
		return nil, nil
	})
	return err
}

// condemn unlists a bad copy. A replica's file stays on its disk, as it may be
// the last of its bytes, until a good copy takes its name.
func (r *Reader) condemn(why string) error {
	s := r.store
	s.mu.Lock()
	defer s.unlock()
	if s.copies[r.id].blob != r.blob {
		return block.ErrNotFound // dropped meanwhile
	}
	if r.blob.role == block.Replica && r.blob.vol != s.memory {
		s.unlist(r.id)
	} else {
		s.discard(r.id)
	}
	s.log.Error("bad copy", "path", r.at.path(), "cause", why)
	return block.ErrCorrupt.Errorf("bad copy of version %s: %s", r.id, why)
}

// Lendable reports whether File holds the version and nothing more, so that
// the kernel can serve it. If so, that stays true until Close.
func (r *Reader) Lendable() bool {
	s := r.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if !r.lent && !r.blob.extending && r.exact() {
		r.lent = true
		r.blob.lent++
	}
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

// Sync makes a replica on disk survive a power cut.
func (r *Reader) Sync() error {
	if r.blob.role != block.Replica {
		return nil
	}
	return r.at.sync()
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

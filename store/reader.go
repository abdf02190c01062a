package store

import (
	"os"
	"sync"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/index"
	"github.com/blockfs/blockfs/store/internal/volume"
)

// Reader is an open copy. File can be longer than the version, and only its first bytes are the version's.
type Reader struct {
	File        *os.File
	WasInMemory bool // when Open found it

	store *Store
	copy  index.Copy

	mu          sync.Mutex
	passthrough bool // TryPassthrough has succeeded
}

// Open opens the copy of a version for a program on this node, and brings it into memory
// if it belongs there. It first checks a copy that was found on a disk, whose file has
// changed, or that must be read from its disk again. A copy that fails is unlisted, and
// the error is block.ErrCorrupt.
func (s *Store) Open(v block.Version, rdd block.RDD) (*Reader, error) {
	r, err := s.OpenUnchecked(v.ID, v.Size)
	if err != nil {
		return nil, err
	}
	if err := s.verifier.verifyIfDue(r.copy, r.File, v); err != nil {
		r.Close()
		return nil, err
	}
	var evictions index.Deletions
	r.WasInMemory, evictions = s.index.RecordRead(r.copy.File, v.Level, rdd)
	s.deleter.Run(evictions)
	return r, nil
}

// OpenUnchecked opens a copy for someone who will check the bytes themselves.
func (s *Store) OpenUnchecked(id block.VersionID, size int64) (*Reader, error) {
	c, ok := s.index.Acquire(id, size)
	if !ok {
		return nil, block.ErrNotFound
	}
	return s.openAcquired(c)
}

// openAcquired opens the file of a copy, and releases the copy if that fails.
func (s *Store) openAcquired(c index.Copy) (*Reader, error) {
	file, err := s.verifier.open(&c)
	if err != nil {
		s.index.Release(c.File)
		return nil, err
	}
	return &Reader{File: file, store: s, copy: c}, nil
}

// TryPassthrough reports whether File holds the version and nothing more, so that the
// kernel can serve it directly. If so, the store keeps it that way until Close.
func (r *Reader) TryPassthrough() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	// BeginKernelRead comes first, so that no draft adds to the file once it has been measured.
	if !r.passthrough && r.store.index.BeginKernelRead(r.copy.File) {
		if r.passthrough = r.isWholeFile(); !r.passthrough {
			r.store.index.EndKernelRead(r.copy.File)
		}
	}
	return r.passthrough
}

func (r *Reader) isWholeFile() bool {
	st, err := volume.Fstat(r.File)
	return err == nil && st.Size == r.copy.Size
}

// Touch counts another use of the copy, for the order of eviction.
func (r *Reader) Touch() { r.store.index.Touch(r.copy.File) }

// Path returns where a copy on disk can be opened, or "" for one in memory.
func (r *Reader) Path() string {
	if attachmentOf(r.copy.File.Volume()).Tier() != block.Disk {
		return ""
	}
	return pathOf(r.copy).String()
}

// Verify checks the whole copy against its checksums. A copy that fails is unlisted, and
// the error is block.ErrCorrupt.
func (r *Reader) Verify(v block.Version) error { return r.store.verifier.verify(r.copy, r.File, v) }

// FoundCorrupt reports whether anyone has found the copy bad since it was last verified.
func (r *Reader) FoundCorrupt() bool { return r.copy.File.Corrupt() }

// Close ends the read.
func (r *Reader) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.passthrough {
		r.store.index.EndKernelRead(r.copy.File)
	}
	r.store.index.Release(r.copy.File)
	r.File.Close()
}

package store

import (
	"bytes"
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
)

const (
	// A copy that has left the page cache is checked again if its last check is
	// recheckAge old, and a second more for each recheckRate bytes. That keeps the checks
	// of a copy which never fits in memory to a small share of its disk's time.
	recheckAge  = 5 // seconds
	recheckRate = 10 << 20
)

var (
	errMismatch = errors.New("its bytes do not match their checksums")
	errShort    = errors.New("its file is too short")
)

// stamp tells whether a file has been changed or replaced. It leaves out the
// time of the inode's change, which the store's own links and renames set.
type stamp struct {
	inode    uint64
	size     int64
	modified int64
}

func stampOf(st *unix.Stat_t) stamp { return stamp{st.Ino, st.Size, st.Mtim.Nano()} }

// proof says that the first bytes of a blob were right while its file had a stamp.
type proof struct {
	stamp stamp
	bytes int64
}

// proven reports whether the reader's bytes need no check. It needs Store.mu.
func (r *Reader) proven() bool {
	now, then := r.stamp, r.blob.proof.stamp
	return r.size <= r.blob.proof.bytes && (now == then || r.blob.extending && now.inode == then.inode)
}

// checkIsOld reports whether a copy on disk is due for a check, once it has left
// the page cache. It needs Store.mu.
func (r *Reader) checkIsOld() bool {
	return r.blob.vol.tier == block.Disk && int64(r.store.seconds()-r.blob.checked) >= recheckAge+r.size/recheckRate
}

// seconds is the store's age, which is a time that takes little memory in each blob.
func (s *Store) seconds() uint32 { return uint32(time.Since(s.opened) / time.Second) }

// Verify checks the whole copy against its checksums, and unlists it if it fails.
func (r *Reader) Verify(v block.Version) error {
	_, err, _ := r.store.verifying.Do(r.at.path(), func() (any, error) {
		sums, err := sumFile(r.File, v.Size, nil)
		if err == nil && !bytes.Equal(sums, v.Sums) {
			err = errMismatch
		}
		if err != nil {
			return nil, r.condemn(err)
		}
		r.store.mu.Lock()
		defer r.store.mu.Unlock()
		r.blob.condemned.Store(false)
		r.noteIfOverlong()
		if r.size >= r.blob.proof.bytes {
			r.blob.checked = r.store.seconds()
		}
		if r.blob.strikes = 0; !r.proven() {
			r.blob.proof = proof{r.stamp, v.Size}
		}
		return nil, nil
	})
	return err
}

// FoundCorrupt reports whether the copy has been found bad since it was opened.
func (r *Reader) FoundCorrupt() bool { return r.blob.condemned.Load() }

// condemn unlists a bad copy. A replica's file on disk goes on the shelf.
func (r *Reader) condemn(cause error) error {
	if !r.unlistBad(cause) {
		return block.ErrNotFound // dropped meanwhile
	}
	r.store.log.Error("bad copy", "path", r.at.path(), "cause", cause)
	return block.ErrCorrupt.Errorf("bad copy of version %s: %v", r.id, cause)
}

func (r *Reader) unlistBad(cause error) (wasListed bool) {
	s, b := r.store, r.blob
	s.mu.Lock()
	defer s.unlock()
	c := s.copies[r.id]
	if c.blob != b {
		return false
	}
	b.proof = proof{}
	b.condemned.Store(true)
	if errors.Is(cause, errMismatch) || errors.Is(cause, errShort) || errors.Is(cause, io.EOF) {
		b.strikes = maxStrikes
	} else {
		b.strikes = min(b.strikes+1, maxStrikes)
		_ = b.vol.doubt(cause)
	}
	switch {
	case b.role != block.Replica || b.vol.tier == block.Memory:
		s.discard(r.id)
	case errors.Is(cause, os.ErrNotExist):
		s.unlist(r.id)
	default:
		s.shelve(r.id, c)
		s.unlist(r.id)
		s.leaveMemory(b)
	}
	return true
}

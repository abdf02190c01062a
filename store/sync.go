package store

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/index"
	"github.com/blockfs/blockfs/store/internal/volume"
)

// Sync makes a draft on disk survive a power cut, under the name that it now has.
func (w *Writer) Sync() error {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.store.checkSync(w.draft.File(), w.path.Sync())
}

// Sync makes a replica on disk survive a power cut.
func (r *Reader) Sync() error {
	if r.copy.File.Role() != block.Replica {
		return nil
	}
	return r.store.checkSync(r.copy.File, pathOf(r.copy).Sync())
}

// checkSync takes the result of syncing a file, and fails if this or any earlier sync of it
// has failed. The kernel drops what it could not write, and then lets the next sync succeed.
func (s *Store) checkSync(f *index.File, result error) error {
	if result != nil {
		if volume.IsSyncFailure(result) {
			s.recordSyncFailure(f, result)
		}
		return result
	}
	if errno := s.index.SyncFailure(f); errno != 0 {
		return fmt.Errorf("an earlier sync in %s failed: %w", attachmentOf(f.Volume()), errno)
	}
	return nil
}

func (s *Store) recordSyncFailure(f *index.File, err error) {
	errno := syscall.EIO
	errors.As(attachmentOf(f.Volume()).NoteFailure(err), &errno)
	s.index.SyncFailed(f, errno)
}

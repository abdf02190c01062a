package store

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/blockfs/blockfs/internal/block"
)

// Sync makes a draft on disk survive a power cut, under the name it now has.
func (d *Writer) Sync() error {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.store.sync(d.blob, d.at.sync)
}

// sync makes a call that syncs a blob, unless one has ever failed. The kernel
// drops what it could not write, and then lets the next sync succeed.
func (s *Store) sync(b *blob, call func() error) error {
	err := call()
	s.mu.Lock()
	defer s.mu.Unlock()
	if failed := (*fs.PathError)(nil); errors.As(err, &failed) && failed.Op == "sync" {
		b.failedToSync(err)
	}
	if err == nil && b.unsyncable != 0 {
		return fmt.Errorf("an earlier sync in %s failed: %w", b.vol.path, syscall.Errno(b.unsyncable))
	}
	return err
}

// failedToSync needs Store.mu.
func (b *blob) failedToSync(err error) {
	errno := syscall.EIO
	errors.As(b.vol.doubt(err), &errno)
	b.unsyncable = uint8(errno)
}

// Sync makes a replica on disk survive a power cut.
func (r *Reader) Sync() error {
	if r.blob.role != block.Replica {
		return nil
	}
	return r.store.sync(r.blob, r.at.sync)
}

package store

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/checksum"
	"github.com/blockfs/blockfs/store/internal/index"
	"github.com/blockfs/blockfs/store/internal/layout"
	"github.com/blockfs/blockfs/store/internal/volume"
)

// Sum returns the draft's size and checksums as they are now.
func (w *Writer) Sum() (int64, block.Sums, error) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	st, err := w.stat()
	if err != nil {
		return 0, nil, err
	}
	if st.Size > block.MaxSize {
		return 0, nil, errTooLarge
	}
	known := w.sums
	if w.watch != nil { // the kernel may have changed any chunk
		known = checksum.Known{}
	}
	sums, err := checksum.File(w.file, st.Size, known)
	return st.Size, sums, err
}

// StartsWith reports whether the draft begins with all the bytes of a version. It reads them.
func (w *Writer) StartsWith(v block.Version) bool {
	w.mu.RLock()
	defer w.mu.RUnlock()
	st, err := w.stat()
	return err == nil && st.Size >= v.Size && v.Uncompressed == 0 && checksum.Verify(w.file, v, checksum.Known{}) == nil
}

// TrustSums makes Sum use these checksums for the draft's first chunks, without reading
// them. It is for a caller who has those bytes elsewhere, and who must write them before
// it seals the draft.
func (w *Writer) TrustSums(sums block.Sums, chunks int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sums.SetLeading(sums, chunks)
}

// WouldEvict reports whether sealing the draft may evict a memory-only replica,
// so that the caller can first drop those that have been removed.
func (w *Writer) WouldEvict() bool {
	w.mu.RLock()
	defer w.mu.RUnlock()
	threshold, mayEvict := w.store.index.EvictionThreshold(w.draft)
	if !mayEvict {
		return false
	}
	st, err := w.stat()
	return err == nil && volume.Footprint(&st) > threshold
}

// Seal makes the draft the copy of a version, evicting for it if need be. Only the memory
// budget can refuse it: bytes that were accepted on disk are kept. The draft must not
// change while it is sealed. A cached copy of a version that has a copy already is not
// sealed, and Close deletes it.
func (w *Writer) Seal(id block.VersionID) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	st, err := volume.Fstat(w.file)
	if err != nil {
		return err
	}
	if st.Nlink == 0 {
		return w.volume.NoteFailure(block.ErrIO.Errorf("%s has been deleted", w.path))
	}
	if w.draft.NeedsRename(id) {
		if err := w.renameToFinal(id); err != nil {
			return err
		}
	}
	deletions, err := w.store.index.Seal(w.draft, id, index.Content{FileInfo: infoOf(&st), Share: w.share, KernelWritten: w.watch != nil})
	w.store.deleter.Run(deletions)
	return err
}

// renameToFinal gives the draft's file the name of a version's replica. If it succeeds,
// index.Seal must follow.
func (w *Writer) renameToFinal(id block.VersionID) (err error) {
	x, final := w.store.index, index.Location{Volume: w.volume.record, Name: layout.Name{Version: id}}
	path := w.volume.pathOf(final.Name)
	x.BeginRename(final)
	// A replica that this one replaces may have been synced, and must not give way to unsynced bytes.
	if old := x.State(id); old.Tiers != 0 && old.Role == block.Replica && w.volume.Tier() == block.Disk {
		err = w.volume.NoteFailure(w.file.Sync())
	}
	if err == nil {
		err = w.path.RenameTo(path)
	}
	if err != nil {
		w.store.deleter.Run(x.CancelRename(final))
		return err
	}
	w.path = path
	return nil
}

// Unseal withdraws the copy that Seal made, so that the draft can change again.
func (w *Writer) Unseal() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.store.index.Unseal(w.draft)
}

// MoveToTempName makes an unsealed draft give up its version's name, so that another
// draft can be sealed as that version.
func (w *Writer) MoveToTempName() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	name := w.store.index.TempName(w.spec.Version)
	path := w.volume.pathOf(name)
	if err := w.path.RenameTo(path); err != nil {
		return err
	}
	w.store.index.SetName(w.draft, name)
	w.path = path
	return nil
}

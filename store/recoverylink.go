package store

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/index"
	"github.com/blockfs/blockfs/store/internal/kept"
	"github.com/blockfs/blockfs/store/internal/volume"
)

// Provenance says which file a draft belongs to, and what it started from.
type Provenance = kept.Provenance

// LinkForRecovery makes a draft on disk outlive a stop or crash of its node, until it is
// closed, by giving it a second name: its recovery link. The next start lists it in
// KeptDrafts. The caller calls this again whenever the draft's provenance changes. It does
// nothing for a draft in memory.
func (w *Writer) LinkForRecovery(p Provenance) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.setLink(p, w.link != nil && w.link.Synced)
}

// SyncForRecovery is LinkForRecovery, but the draft's bytes so far also survive a power
// cut. It reports false for a draft in memory.
func (w *Writer) SyncForRecovery(p Provenance) (onDisk bool, err error) {
	if linkIsRight, err := w.syncData(p); linkIsRight || err != nil {
		return linkIsRight, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	err = w.setLink(p, true)
	return w.link != nil, err
}

// syncData takes w.mu itself, and only shared, so that the draft can be read meanwhile.
func (w *Writer) syncData(p Provenance) (linkIsRight bool, err error) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	linkIsRight = w.link != nil && *w.link == w.describeLink(p, true)
	return linkIsRight, w.store.checkSync(w.draft.File(), w.path.SyncData(w.file))
}

// RemoveRecoveryLink undoes LinkForRecovery, for a draft whose file has been removed.
func (w *Writer) RemoveRecoveryLink() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.removeLink()
}

// KeepAfterClose leaves the draft's recovery link in place when the draft is closed, and
// lists it in KeptDrafts now. It reports false for a draft that has no such link.
func (w *Writer) KeepAfterClose() (KeptDraft, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.link == nil {
		return KeptDraft{}, false
	}
	k := *w.link
	w.link, w.wantedAfterClose = nil, true
	w.volume.keptDrafts.Add(k)
	return k, true
}

func (w *Writer) describeLink(p Provenance, synced bool) KeptDraft {
	var extent kept.Extent
	if w.share.Mode == index.Prefix {
		extent = kept.Extent{IsPrefix: true, Size: w.share.Size}
	}
	return kept.New(w.volume.Volume, p, synced, extent)
}

// setLink creates or renames the recovery link, unless it has the right name.
func (w *Writer) setLink(p Provenance, synced bool) (err error) {
	if w.volume.Tier() != block.Disk {
		return nil
	}
	link := w.describeLink(p, synced)
	switch {
	case w.link == nil:
		err = w.createLink(link)
	case *w.link == link:
		return nil
	default:
		err = w.link.Path().RenameTo(link.Path())
	}
	if err != nil {
		return err
	}
	if w.link = new(link); !synced {
		return nil
	}
	// The next SyncForRecovery would sync only the bytes, so any failure here must be remembered.
	if err = link.Path().Sync(); err != nil {
		w.store.recordSyncFailure(w.draft.File(), err)
	}
	return err
}

func (w *Writer) createLink(link KeptDraft) error {
	if link.Synced { // the bytes come first, since the name says that they are synced
		if err := w.store.checkSync(w.draft.File(), w.file.Sync()); err != nil {
			return err
		}
	}
	if err := w.path.LinkTo(link.Path()); !errors.Is(err, unix.EEXIST) {
		return err
	}
	return w.replaceLink(link.Path())
}

// replaceLink takes over a link in one step, from the file that the draft is moving from.
func (w *Writer) replaceLink(link volume.Path) error {
	temp := w.volume.pathOf(w.store.index.TempName(w.spec.Version))
	if err := w.path.LinkTo(temp); err != nil {
		return err
	}
	return errors.Join(temp.RenameTo(link), temp.Remove())
}

func (w *Writer) removeLink() {
	if w.link != nil {
		w.warnOfLeftover(w.link.Path().Remove())
		w.link = nil
	}
}

package store

import (
	"github.com/blockfs/blockfs/store/internal/index"
	"github.com/blockfs/blockfs/store/internal/kept"
	"github.com/blockfs/blockfs/store/internal/volume"
)

// Provenance says which file a draft belongs to, and what it started from.
type Provenance = kept.Provenance

// NewFile is what it takes to create a draft's file, if the catalog may not have it.
type NewFile = kept.NewFile

// MaxNewName is the longest name that a NewFile can have, in bytes.
const MaxNewName = kept.MaxNewName

// LinkForRecovery makes a draft on disk outlive a stop or crash of its node, until it is
// closed, by giving it a second name: its recovery link. The next start lists it in
// KeptDrafts. The caller calls this again whenever the draft's provenance changes. It does
// nothing for a draft in memory.
func (w *Writer) LinkForRecovery(p Provenance) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.link.Set(linkTarget{w}, p, w.link.Synced())
}

// SyncForRecovery is LinkForRecovery, but the draft's bytes so far also survive a power
// cut. It reports false for a draft in memory.
func (w *Writer) SyncForRecovery(p Provenance) (onDisk bool, err error) {
	if linkIsRight, err := w.syncData(p); linkIsRight || err != nil {
		return linkIsRight, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	err = w.link.Set(linkTarget{w}, p, true)
	return w.link.Exists(), err
}

// syncData takes w.mu itself, and only shared, so that the draft can be read meanwhile.
func (w *Writer) syncData(p Provenance) (linkIsRight bool, err error) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	linkIsRight = w.link.Matches(linkTarget{w}, p, true)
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
	k, ok := w.link.Leave()
	if ok {
		w.wantedAfterClose = true
		w.volume.keptDrafts.Add(k)
	}
	return k, ok
}

func (w *Writer) removeLink() { w.warnOfLeftover(w.link.Remove()) }

// linkTarget is the kept.Target of the file that a draft is in now. Its methods need w.mu.
type linkTarget struct{ w *Writer }

func (t linkTarget) Path() volume.Path { return t.w.path }

func (t linkTarget) Extent() kept.Extent {
	if share := t.w.share; share.Mode == index.Prefix {
		return kept.Extent{IsPrefix: true, Size: share.Size}
	}
	return kept.Extent{}
}

func (t linkTarget) TempPath() volume.Path {
	return t.w.volume.pathOf(t.w.store.index.TempName(t.w.spec.Version))
}

func (t linkTarget) Sync() error { return t.w.store.checkSync(t.w.draft.File(), t.w.file.Sync()) }

func (t linkTarget) SyncFailed(err error) { t.w.store.recordSyncFailure(t.w.draft.File(), err) }

package master

import (
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/locations"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/replacements"
	"github.com/blockfs/blockfs/master/sessions"
)

// syncWaiter serves the three kinds of caller that cannot leave a replacement to be synced in
// its own time: a reader after a power cut, a rename, and a node that needs room.
type syncWaiter struct {
	*term
	locations     *locations.Table
	replacements  *replacements.Table
	observer      *observer
	replicaSyncer *replicaSyncer
}

// beforeRead returns once a version that may have been through a power cut has been checked,
// and its file reverted if need be. A reader then gets the fallback, and not EIO.
func (w *syncWaiter) beforeRead(caller sessions.Caller, id block.VersionID) error {
	w.mu.Lock()
	r := w.observer.replacementOfLocked(published(w.catalog, id))
	suspect := r != nil && r.MayBeTorn()
	w.mu.Unlock()
	if !suspect {
		return nil
	}
	return w.awaitSync(caller, r)
}

// beforeRename syncs a file that has a fallback of its own before it replaces another file.
// Neither fallback would do for both: the file's own may be half of a temporary file, and the
// other's would lose all of a log that is being rotated.
func (w *syncWaiter) beforeRename(caller sessions.Caller, op *catalog.Rename) error {
	if op.Exchange || op.NoReplace {
		return nil
	}
	moved := w.catalog.Get(op.From)
	if moved == nil {
		return nil
	}
	f, ok := w.catalog.FallbackOf(moved.Ino)
	if !ok || f.Entry.Version.Size == 0 || w.catalog.Get(op.To) == nil {
		return nil
	}
	w.mu.Lock()
	r := w.replacements.Ensure(f.Entry.Version.ID, time.Now())
	w.mu.Unlock()
	return w.awaitSync(caller, r)
}

// reclaim turns the fallbacks that take room on the caller into garbage, as far as their
// replacements can be synced.
func (w *syncWaiter) reclaim(caller sessions.Caller, _ proto.None) (proto.None, error) {
	var held []*replacements.Replacement
	node := caller.Node.ID
	err := scanFor(w.term, caller, w.replacements.All(), func(r *replacements.Replacement) {
		if w.locations.Holds(node, r.Fallback) || r.Attempt() != nil && w.locations.Holds(node, r.Attempt().Version.ID) {
			held = append(held, r)
		}
	})
	if err != nil || len(held) == 0 {
		return proto.None{}, err
	}
	return proto.None{}, w.awaitSync(caller, held...)
}

// awaitSync takes the next steps for some replacements now, and returns when those have been
// tried. After proto.PollWait it fails with block.ErrBusy.
func (w *syncWaiter) awaitSync(caller sessions.Caller, all ...*replacements.Replacement) error {
	if err := w.awaitStage(caller, w.tookOver); err != nil {
		return err
	}
	var attempts []*replacements.Attempt
	for _, r := range all {
		if w.over() {
			return errNotLeader
		}
		if !w.isWorthWaitingFor(r) {
			continue
		}
		w.replicaSyncer.advance(r, urgent)
		w.mu.Lock()
		if a := r.Attempt(); a != nil {
			attempts = append(attempts, a)
		}
		w.mu.Unlock()
	}
	deadline := time.After(proto.PollWait)
	for _, a := range attempts {
		if err := w.awaitSignal(caller, a.Done(), deadline); err != nil {
			return err
		}
	}
	return nil
}

// isWorthWaitingFor is false for a replacement whose sync is likely to fail or to hang.
func (w *syncWaiter) isWorthWaitingFor(r *replacements.Replacement) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return !r.IsFailing() && !slices.ContainsFunc(w.replicaSyncer.replicaHoldersLocked(r.Version()), func(s *sessions.Session) bool { return s.DiskHung })
}

package recovery

import (
	"context"
	"log/slog"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/store"
)

// SetAside moves a kept draft to where an operator can find it, and logs why.
func SetAside(s *store.Store, log *slog.Logger, kept store.KeptDraft, name, reason string) error {
	path, err := s.SetKeptAside(kept)
	if err == nil {
		log.Warn("what was written to an open file is set aside: "+reason, "block", name, "ino", kept.File, "path", path, "from_offset", kept.Missing)
	}
	return err
}

func (r *Recovery) setAside(ctx context.Context, kept store.KeptDraft, state store.KeptState, name, reason string) error {
	if state.Size == 0 && !state.InUse {
		return r.delete(ctx, kept)
	}
	if err := r.clearMark(ctx, kept); err != nil {
		return err
	}
	delete(r.copied, kept)
	return SetAside(r.store, r.publisher.Log, kept, name, reason)
}

func (r *Recovery) delete(ctx context.Context, kept store.KeptDraft) error {
	if err := r.clearMark(ctx, kept); err != nil {
		return err
	}
	if kept.Synced { // the change that made the draft needless must be as durable as the draft was
		if err := r.names.Sync(ctx); err != nil {
			return err
		}
	}
	delete(r.copied, kept)
	return r.store.DeleteKept(kept)
}

// clearMark tells the catalog that this node no longer has newer, synced bytes of a file.
func (r *Recovery) clearMark(ctx context.Context, kept store.KeptDraft) error {
	if !kept.Synced || r.open.HasSyncedDraft(kept.File) {
		return nil
	}
	self := r.publisher.Self
	view, err := r.names.Lookup(ctx, catalog.Self(kept.File))
	if err == nil && view.SyncedDraft == self {
		_, err = r.names.Change(ctx, catalog.Op{MarkDraft: &catalog.MarkDraft{File: kept.File, Node: self, Clear: true}})
	}
	return block.IgnoreNotFound(err)
}

package node

import (
	"context"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
)

// Some programs append by seeking to the end and writing there, without O_APPEND.
// On a local disk that end includes every append that has been written. Here the
// seek finds those that have been closed, and the write waits for any other.

// Refresh moves a writer's draft on to its file's latest version, unless it has
// been changed, and returns its extent.
func (h *Handle) Refresh(ctx context.Context, latest Content) (Extent, error) {
	d := h.draft
	if !h.access.Write || d.put || d.copy.Load() != nil || latest == d.id || latest == Content(d.entry.Load().Version.ID) {
		return h.Extent(), nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	var err error
	if d.copy.Load() == nil && !d.ended {
		err = block.IgnoreNotFound(d.rebase(ctx, false))
	}
	return h.Extent(), err
}

// SoughtEnd notes where a seek to the end has left the handle.
func (h *Handle) SoughtEnd(end int64) {
	if h.access.Write && h.draft.copy.Load() == nil {
		h.soughtEnd.Store(&end)
	}
}

// checkEnd refuses the write that follows such a seek, if another node has put
// bytes there since. Zeros may be a hole that it has left for this writer. It needs d.mu.
func (h *Handle) checkEnd(ctx context.Context, offset int64, length int) error {
	end := h.soughtEnd.Load()
	if end == nil || *end != offset || h.draft.base == nil {
		return nil
	}
	there := make([]byte, length)
	n, err := h.draft.base.ReadAt(ctx, there, offset)
	if err == nil && slices.ContainsFunc(there[:n], func(b byte) bool { return b != 0 }) {
		return block.ErrIO.Errorf("another node has appended to the file since the seek to its end, and the write would overwrite that: open it with O_APPEND")
	}
	return err
}

package write

import (
	"context"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node/vfs"
)

// Some programs append by seeking to the end and writing there, without O_APPEND.
// On a local disk that end includes every append that has been written. Here the seek
// finds those that have been closed, and the write is refused if it would overwrite another.

// Refresh moves an unchanged draft on to its file's latest version. The caller passes what
// it has just found that to be, which usually shows that nothing need be done.
func (w *Writer) Refresh(ctx context.Context, latest vfs.Content) error {
	d := w.draft
	if d.kind != ordinary || d.content.Load() != nil || latest == d.id || latest == vfs.Content(d.base.entry().Version.ID) {
		return nil
	}
	return d.rebaseIfUnchanged(ctx)
}

func (d *Draft) rebaseIfUnchanged(ctx context.Context) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.content.Load() != nil || d.state.get() == ended {
		return nil
	}
	return block.IgnoreNotFound(d.base.refresh(ctx, false))
}

// SoughtEnd notes where a seek to the end has left the writer.
func (w *Writer) SoughtEnd(end int64) {
	if w.draft.content.Load() == nil {
		w.soughtEnd.Store(&end)
	}
}

// checkSoughtEnd refuses the write that follows such a seek, if another node has put bytes
// there since. Zeros may be a hole that the other has left for this writer. It needs Draft.mu.
func (w *Writer) checkSoughtEnd(ctx context.Context, offset int64, length int) error {
	if end := w.soughtEnd.Load(); end == nil || *end != offset || length == 0 {
		return nil
	}
	there := make([]byte, length)
	n, err := w.draft.base.version.ReadAt(ctx, there, offset)
	if err == nil && slices.ContainsFunc(there[:n], func(b byte) bool { return b != 0 }) {
		return block.ErrIO.Errorf("another node has appended to the file since the seek to its end, and the write would overwrite that: open it with O_APPEND")
	}
	return err
}

package write

import (
	"context"
	"os"
	"sync/atomic"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node/publish"
	"github.com/blockfs/blockfs/node/read"
	"github.com/blockfs/blockfs/node/vfs"
)

// Reader is one open of an ordinary file's draft for reading. Readers on the draft's own
// node see its writes at once, as on a local disk.
type Reader struct {
	draft *Draft
	// A reader that comes while the draft is unchanged also opens the version of that moment.
	// It keeps to that version if the draft then starts from a later one.
	opened     *read.Version
	startsFrom *atomic.Pointer[block.VersionID] // set once the draft has started
}

// readerSet is the readers of a draft. Draft.mu guards it.
type readerSet struct {
	count      int
	startsFrom *atomic.Pointer[block.VersionID] // shared by those that have come while the draft is unchanged
	final      *publish.FinalReader             // the draft's last bytes, once it has ended
}

func (s *readerSet) draftStartsFrom(id block.VersionID) {
	if s.startsFrom != nil {
		s.startsFrom.Store(new(id))
		s.startsFrom = nil
	}
}

// OpenReader opens this node's draft of a file for reading. It fails with ErrNoDraft if
// the reader should have the file's published version.
func (s *Drafts) OpenReader(ctx context.Context, file block.Ino) (*Reader, error) {
	d := s.table.get(file)
	if d == nil {
		return nil, ErrNoDraft
	}
	return d.OpenReader(ctx)
}

// OpenReader is Drafts.OpenReader for a draft whose file may have been removed.
func (d *Draft) OpenReader(ctx context.Context) (*Reader, error) {
	if d.kind != ordinary {
		return nil, ErrNoDraft
	}
	r := &Reader{draft: d}
	if err := d.ifStillOpen(ctx, func() error { return d.addReader(ctx, r) }); err != nil {
		return nil, err
	}
	return r, nil
}

// addReader needs d.mu.
func (d *Draft) addReader(ctx context.Context, r *Reader) (err error) {
	if len(d.writers.open) == 0 {
		return ErrNoDraft
	}
	if err := d.checkNotOvertaken(ctx); err != nil {
		return err
	}
	if d.content.Load() == nil {
		if r.opened, err = d.base.openIfCurrent(ctx); err != nil {
			return err
		}
		if d.readers.startsFrom == nil {
			d.readers.startsFrom = &atomic.Pointer[block.VersionID]{}
		}
		r.startsFrom = d.readers.startsFrom
	}
	d.readers.count++
	return nil
}

// keepForReaders closes the content of a draft that has ended, but keeps its bytes. It needs d.mu.
func (d *Draft) keepForReaders() {
	extent := d.extent()
	d.base.setEntry(vfs.WithVersion(d.base.entry(), block.Version{ID: block.VersionID(d.id), Size: extent.Size}, extent.Modified))
	var err error
	if d.readers.final, err = d.takeContent().CloseForReading(extent.Size); err != nil {
		d.publisher.Log.Warn("cannot keep a finished draft for its readers", "error", err)
	}
}

// LengthenFinal is store.Reader.Lengthen, for the last bytes of a draft that has ended.
func (d *Draft) LengthenFinal(p []byte, offset int64) error {
	d.mu.RLock()
	final := d.readers.final
	d.mu.RUnlock()
	if final == nil {
		return block.ErrBusy
	}
	return final.Lengthen(p, offset)
}

// Draft returns the draft that the reader was opened on.
func (r *Reader) Draft() *Draft { return r.draft }

// readsOpened reports whether the reader reads the version that it opened, and not the draft.
func (r *Reader) readsOpened() bool {
	if r.opened == nil {
		return false
	}
	start := r.startsFrom.Load()
	return start == nil || *start != r.opened.Entry().Version.ID
}

// Extent describes what the reader would read now.
func (r *Reader) Extent() vfs.Extent {
	if !r.readsOpened() {
		return r.draft.extent()
	}
	extent := vfs.ExtentOf(r.opened.Entry())
	extent.Draft = true
	return extent
}

// ReadAt fills p, or as much of it as lies before the end.
func (r *Reader) ReadAt(ctx context.Context, p []byte, offset int64) (int, error) {
	if r.readsOpened() {
		return r.opened.ReadAt(ctx, p, offset)
	}
	return r.draft.readAt(ctx, p, offset)
}

// OfferPassthrough is Writer.OfferPassthrough for a reader.
func (r *Reader) OfferPassthrough(accept func(*os.File) bool) bool {
	return r.draft.offerPassthrough(accept)
}

// Close ends the reading.
func (r *Reader) Close() {
	r.opened.Close()
	d := r.draft
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.readers.count--; d.readers.count > 0 || d.state.get() != ended {
		return
	}
	d.base.close()
	if d.readers.final != nil {
		d.readers.final.Close()
	}
}

// Base identifies the version that the draft reads as, or has started from.
func (d *Draft) Base() vfs.Content { return vfs.Content(d.base.entry().Version.ID) }

// Moves counts the times that the draft has moved on to another base. A version that it has
// published itself does not count, since that has the bytes that the draft had already.
func (d *Draft) Moves() uint64 { return d.base.moves.Load() }

// ReadAt reads the draft as its writers do. One of those must have been opened for reading too.
func (d *Draft) ReadAt(ctx context.Context, p []byte, offset int64) (int, error) {
	return d.readAt(ctx, p, offset)
}

// Size is that of what ReadAt reads.
func (d *Draft) Size() int64 { return d.extent().Size }

// ForgetSoughtEnd undoes SoughtEnd.
func (w *Writer) ForgetSoughtEnd() { w.soughtEnd.Store(nil) }

// Extent describes the draft now. While that is unchanged, it gives the Content of its base.
func (w *Writer) Extent() vfs.Extent { return w.draft.extent() }

// ReadAt fills p, or as much of it as lies before the end.
func (w *Writer) ReadAt(ctx context.Context, p []byte, offset int64) (int, error) {
	return w.draft.readAt(ctx, p, offset)
}

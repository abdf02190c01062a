package store

import (
	"os"
	"sync"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/index"
	"github.com/blockfs/blockfs/store/internal/volume"
)

// Users make room by shrinking files, so that must work where there is no room. A draft
// that cuts its base short normally gets a copy of what is left. Where there is no room for
// one, it becomes a prefix of its base's file: see index.Prefix, and trim.go for the rest.

// cutsBase reports whether truncating the draft to a size would leave it only bytes of its
// base's file, which it cannot truncate.
func (w *Writer) cutsBase(size int64) bool {
	switch w.share.Mode {
	case index.Extension:
		return size < w.share.Size
	case index.Prefix:
		return size <= w.share.Size
	}
	return false
}

// shrinkShared truncates a draft for which cutsBase is true.
func (w *Writer) shrinkShared(size int64) error {
	if size == 0 || !w.store.index.CopyWouldEvict(w.draft.File(), size) {
		if err := w.move(size, index.Placement{}); err == nil || block.KindOf(err) != block.ErrNoSpace {
			return err
		}
	}
	if w.share.Mode == index.Extension {
		if err := w.undoExtension(); err != nil {
			return err
		}
		w.endExtension()
	}
	w.becomePrefix(size)
	return w.link.Resize(linkTarget{w})
}

// startAsPrefix makes a new draft a prefix of its base's file, if it can.
func (w *Writer) startAsPrefix(base *Reader) bool {
	if !w.store.index.MayShare(base.copy.File, w.spec.Level) || !w.linkToBase(base) {
		return false
	}
	w.becomePrefix(base.copy.Size)
	return true
}

// startAsEmptyPrefix makes a new draft an empty prefix of the replica that it replaces.
// That lets a file be emptied on a filesystem that cannot even create another.
func (w *Writer) startAsEmptyPrefix() bool {
	if w.spec.Role != block.Replica || w.spec.Size != 0 {
		return false
	}
	base, err := w.store.OpenUnchecked(w.spec.Replaces, 0)
	if err != nil {
		return false
	}
	defer base.Close()
	return w.startAsPrefix(base)
}

func (w *Writer) becomePrefix(size int64) {
	w.setShare(index.Share{Mode: index.Prefix, Size: size})
	w.store.prefixes.set(w.file, size)
}

// prefixSizes has the sizes of the open drafts that are shorter than their files, for
// Store.Copy, which is given only a file. The zero value is empty.
type prefixSizes struct {
	mu     sync.Mutex // never held during I/O, or while another is taken
	byFile map[*os.File]int64
}

func (p *prefixSizes) set(file *os.File, size int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byFile == nil {
		p.byFile = map[*os.File]int64{}
	}
	p.byFile[file] = size
}

func (p *prefixSizes) forget(file *os.File) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.byFile, file)
}

// sizeOf returns the size of a file, or of the draft that is a prefix of it.
func (p *prefixSizes) sizeOf(file *os.File) (int64, error) {
	p.mu.Lock()
	size, isPrefix := p.byFile[file]
	p.mu.Unlock()
	if isPrefix {
		return size, nil
	}
	st, err := volume.Fstat(file)
	return st.Size, err
}

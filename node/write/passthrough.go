package write

import (
	"os"

	"github.com/blockfs/blockfs/node/publish"
)

// OfferPassthrough offers the draft's file for the kernel to write by itself, if the
// draft allows that. It reports whether accept took the file.
func (w *Writer) OfferPassthrough(accept func(*os.File) bool) bool {
	w.passthrough.Store(w.draft.offerPassthrough(accept))
	return w.passthrough.Load()
}

func (d *Draft) offerPassthrough(accept func(*os.File) bool) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	content := d.content.Load()
	if content == nil || !d.passthrough.Load() && !d.allowsPassthrough(content) || !content.Copy().OfferPassthrough(accept) {
		return false
	}
	d.passthrough.Store(true)
	d.linkForRecovery()
	return true
}

// allowsPassthrough reports whether the node can do without seeing the draft's writes. It needs d.mu.
func (d *Draft) allowsPassthrough(content *publish.Content) bool {
	switch {
	case content.StartedFromBase(): // the node must know which chunks change
		return false
	case d.kind != ordinary:
		return true
	}
	// The node would not see an msync, so after a power cut it could not tell a draft
	// that must replace the synced version from one that must not.
	hidesSyncs := d.mappable.Load() && d.mustSync() && d.base.entry().Version.Size > 0
	// An appender must be able to go on from another node's version. With several replicas, each
	// fsync makes a version, which would have to be a copy.
	appends := !d.writers.all(func(w *Writer) bool { return !w.access.Append })
	return len(d.writers.open) == 1 && !hidesSyncs && !appends && d.options.level.Replicas() == 1
}

// kernelCanWrite reports whether a program still has the content's file open or mapped
// for writing, through passthrough.
func (d *Draft) kernelCanWrite() bool {
	content := d.content.Load()
	return content != nil && d.passthrough.Load() && content.Copy().OpenForWriting()
}

// Gated reports whether the kernel asks before it writes the draft, in a way that suits
// only the first writer: see store.Writer.Gated.
func (d *Draft) Gated() bool {
	content := d.content.Load()
	return content != nil && content.Copy().Gated()
}

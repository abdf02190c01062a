package store

import (
	"os"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/index"
	"github.com/blockfs/blockfs/store/internal/volume"
)

// OfferPassthrough offers the draft's file for the kernel to write directly, if the store
// can keep such a draft within its budget. It calls register to hand the file over, and
// reports whether that was done. It may be called again for each further open.
func (w *Writer) OfferPassthrough(register func(*os.File) bool) (accepted bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.watch != nil {
		return w.volume.monitor.Offer(w.watch, register)
	}
	// Nothing would keep the kernel from a base's bytes, or stop it in a tmpfs that others use.
	if w.share.Mode != index.Unshared || w.spec.Incoming || w.volume.Tier() == block.Memory && !w.ownsTmpfs {
		return false
	}
	w.watch, accepted = w.volume.monitor.Start(w.draft, w.file, register)
	return accepted
}

// KernelWrites reports whether the kernel has been given the draft's file.
func (w *Writer) KernelWrites() bool {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.watch != nil
}

// Gated reports whether the kernel may be made to ask the store before it writes the draft.
// It asks in the same way about reads, and gives a new appender's offset as 0. So only the
// first writer of such a draft should use passthrough.
func (w *Writer) Gated() bool {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.watch != nil && w.watch.Gated()
}

// CheckPassthroughWrites fails if a write by the kernel may have failed for lack of space,
// or has gone past the budget. It also fails for any draft whose disk is out of service.
func (w *Writer) CheckPassthroughWrites() error {
	w.mu.RLock()
	defer w.mu.RUnlock()
	if w.watch == nil {
		return w.store.index.CheckInService(w.volume.record)
	}
	return w.volume.monitor.CheckWrites(w.watch)
}

// OpenForWriting reports whether any program still has a passthrough draft open or mapped
// for writing. It is exact, since passthrough is offered only where file leases are.
//
// The kernel opens the file just after OfferPassthrough, and would have to wait for the
// lease that this takes. So the caller must not ask until every open that it has offered
// the file for has returned.
func (w *Writer) OpenForWriting() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closeOut() // the node's own descriptor would count
	return volume.OpenForWriting(w.file)
}

package node

import (
	"context"
	"sync/atomic"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/read"
)

// Readers on a draft's node share it, unless it is a put's. One that comes before
// the first change holds the version of that moment too, and keeps to that if the
// draft then starts from another.

// baseChoice is the version that an unchanged draft starts from, once it has.
type baseChoice = atomic.Pointer[block.VersionID]

// announceBase follows a draft's first change. It needs d.mu.
func (d *draft) announceBase() {
	if d.nextBase != nil {
		d.nextBase.Store(new(d.entry.Load().Version.ID))
		d.nextBase = nil
	}
}

// shareDraft opens this node's draft of a file for reading, or returns nil.
func (n *Node) shareDraft(ctx context.Context, d *draft) (*Handle, error) {
	if d == nil || d.put {
		return nil, nil
	}
	if err := d.lockOpen(ctx); err != nil {
		return nil, err
	}
	defer d.mu.Unlock()
	if d.ended || len(d.writers) == 0 {
		return nil, nil
	}
	h := &Handle{node: n, draft: d, access: Access{Read: true}}
	if d.copy.Load() == nil {
		if err := d.offerBase(ctx, h); h.early == nil {
			return nil, err
		}
		if d.nextBase == nil {
			d.nextBase = &baseChoice{}
		}
		h.chosen = d.nextBase
	}
	d.readers++
	return h, nil
}

// offerBase gives a reader an unchanged draft's version, if that is still the file's.
func (d *draft) offerBase(ctx context.Context, h *Handle) error {
	view, err := d.node.master.Lookup(ctx, catalog.Self(d.file))
	switch {
	case block.IgnoreNotFound(err) != nil:
		return err
	case err != nil && d.base != nil: // removed, and opened again through /proc
		h.early = d.base.Share()
	case err == nil && view.Version.ID == d.entry.Load().Version.ID:
		h.early, err = d.node.reader.Get(ctx, view)
	}
	return err
}

// source returns the version that the handle reads, or nil if it reads a draft.
func (h *Handle) source() *read.Version {
	if h.early != nil {
		if from := h.chosen.Load(); from == nil || *from != h.early.Entry().Version.ID {
			return h.early
		}
	}
	return h.version
}

package node

import (
	"context"
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/master/catalog"
)

// HeldPut asks for a put, under any name, that only Commit can publish.
type HeldPut struct {
	At        catalog.Key
	Mode      uint32
	Owner     Owner
	IfMissing bool // not if the block is there and can be read
	// MayWrite says whether the caller may write a file, or else add one to a directory.
	MayWrite func(*catalog.Entry) bool
}

// Begin waits, without limit, for a put's turn. It returns nil if none is needed.
func (n *Node) Begin(ctx context.Context, put HeldPut) (*Handle, error) {
	for {
		h, err := n.tryBegin(ctx, put)
		if !errors.Is(err, block.ErrBusy) && !errors.Is(err, block.ErrExists) {
			return h, err
		}
	}
}

func (n *Node) tryBegin(ctx context.Context, put HeldPut) (*Handle, error) {
	view, err := n.master.Lookup(ctx, put.At)
	if errors.Is(err, block.ErrNotFound) {
		return n.beginNew(ctx, put)
	} else if err != nil {
		return nil, err
	}
	if needed, err := n.needs(ctx, put, view); !needed {
		return nil, err
	}
	d := n.newDraft(view.Entry, true)
	d.mu.Lock()
	defer d.mu.Unlock()
	if view, err = d.takeClaim(ctx, true); errors.Is(err, block.ErrNotFound) {
		return nil, block.ErrBusy
	} else if err != nil {
		return nil, err
	}
	needed, err := n.needs(ctx, put, view)
	if needed && !put.MayWrite(view.Entry) {
		needed, err = false, block.ErrPermission
	}
	if !needed {
		d.end()
		return nil, err
	}
	n.setDraft(d)
	d.hold()
	return d.join(ctx, Access{Write: true, Truncate: true})
}

func (n *Node) beginNew(ctx context.Context, put HeldPut) (*Handle, error) {
	if _, err := n.outputs.FindSlice(ctx, put.At); err == nil && put.IfMissing {
		return nil, nil
	}
	dir, err := n.master.Lookup(ctx, catalog.Self(put.At.Dir))
	if err != nil {
		return nil, err
	}
	if !put.MayWrite(dir.Entry) {
		return nil, block.ErrPermission
	}
	create := n.creation(put.At, put.Mode, put.Owner)
	create.Unborn = true
	_, h, err := n.createDraft(ctx, create, Access{Write: true})
	if err != nil {
		return nil, err
	}
	h.draft.mu.Lock()
	defer h.draft.mu.Unlock()
	h.draft.hold()
	return h, nil
}

// needs reports whether a put should go on, given what is at its name.
func (n *Node) needs(ctx context.Context, put HeldPut, view master.View) (bool, error) {
	switch {
	case view.Key() != put.At:
		return false, block.ErrBusy // renamed meanwhile
	case !view.IsFile():
		return false, block.ErrIsDir.Errorf("%q is not a regular file", view.Name)
	case !put.IfMissing || view.Origin == 0:
		return true, nil
	}
	// Only opening it tells: a holder that has just died is still listed.
	switch version, err := n.reader.Get(ctx, view); {
	case err == nil:
		version.Close()
		return false, nil
	case errors.Is(err, block.ErrNotFound):
		return false, block.ErrBusy
	case block.KindOf(err) == block.ErrIO:
		return true, nil
	default:
		return false, err
	}
}

// hold keeps closes from publishing the draft. If its node is cut off and
// another takes over, it can never be published. It needs d.mu.
func (d *draft) hold() {
	d.held = true
	d.baseClaimOn(d.entry.Load().Version.ID)
}

// IsHeld reports whether the handle writes a put that only Commit can publish.
func (h *Handle) IsHeld() bool {
	h.draft.mu.RLock()
	defer h.draft.mu.RUnlock()
	return h.draft.held
}

// Ino returns the file of a held put.
func (h *Handle) Ino() block.Ino { return h.draft.file }

// Writer opens a held put's draft again, or returns nil if that has ended.
func (h *Handle) Writer() *Handle {
	h.draft.mu.Lock()
	defer h.draft.mu.Unlock()
	if h.draft.ended {
		return nil
	}
	return h.draft.addWriter(h.access)
}

// Commit publishes held puts, all or none, and closes them. Their other handles
// must have been closed. Nobody sees one published and the next not, since all
// are pending first.
func Commit(puts ...*Handle) (err error) {
	if len(puts) == 0 {
		return block.ErrInvalid.Errorf("no put has been begun")
	}
	for _, h := range puts {
		h.draft.mu.Lock()
		defer h.draft.mu.Unlock()
	}
	stored := true
	for i, h := range puts {
		d := h.draft
		if i+1 < len(puts) {
			d.needs = puts[len(puts)-1].draft.claim.Version
		}
		if err = errors.Join(err, d.failure); stored && d.failure == nil {
			err = errors.Join(err, d.prepare())
		}
		if stored = stored && d.pending != nil; d.orphan {
			err = block.ErrNotFound.Errorf("%q was removed while it was being written", d.entry.Load().Name)
		}
	}
	if first, last := puts[0].draft, puts[len(puts)-1].draft; stored && first != last && first.needs != last.claim.Version {
		// The last has had to claim another version id, so the first is stored again to need that.
		first.needs = last.claim.Version
		if err = first.withdraw(); err == nil {
			err = first.prepare()
		}
		stored = err == nil && first.pending != nil
	}
	for _, h := range puts {
		if !stored {
			h.draft.failure = errAbandoned
		}
		h.draft.removeWriter(h)
	}
	return err
}

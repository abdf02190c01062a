package node

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/read"
	"github.com/blockfs/blockfs/store"
)

// Access says what an open is for.
type Access struct {
	Read, Write bool
	Truncate    bool // needs Write
	Append      bool // likewise
	Exclusive   bool // the file must be new
}

// Handle is one open of a file: of a version, or of a draft. Its methods may be
// called concurrently, but none after Close.
type Handle struct {
	node    *Node
	version *read.Version
	draft   *draft
	early   *read.Version // see share.go
	chosen  *baseChoice   // likewise
	access  Access

	// These are for a writer.
	opener    Opener
	lent      atomic.Bool           // the kernel serves its writes
	soughtEnd atomic.Pointer[int64] // see seek.go
	closing   bool                  // its last flush may have come; guarded by draft.mu
	wrote     bool                  // something that is not published yet; likewise
}

// Open opens a file. It waits if the file is a BlockId that is being written,
// unless it is only to read a version that is already there.
func (n *Node) Open(ctx context.Context, file block.Ino, access Access) (*Handle, error) {
	if access.Write {
		return n.openToWrite(ctx, file, access)
	}
	if h, err := n.shareDraft(ctx, n.draftOf(file)); h != nil || err != nil {
		return h, err
	}
	view, err := n.master.Lookup(ctx, catalog.Self(file))
	if err != nil {
		return nil, err
	}
	version, err := n.reader.Get(ctx, view)
	if err != nil {
		return nil, err
	}
	return n.handleOn(version), nil
}

// Reopen opens the handle's own content again: to read it, or to add a writer to
// its draft. It returns nil if it cannot be had that way.
func (h *Handle) Reopen(ctx context.Context, access Access) (*Handle, error) {
	switch {
	case access.Write && h.access.Write:
		h.draft.mu.Lock()
		defer h.draft.mu.Unlock()
		return h.draft.join(ctx, access)
	case access.Write:
		return nil, nil
	case h.version != nil:
		return &Handle{node: h.node, version: h.version.Share(), access: access}, nil
	}
	return h.node.shareDraft(ctx, h.draft)
}

// Content identifies what the handle reads and writes. It never changes.
func (h *Handle) Content() Content {
	if h.version != nil {
		return Content(h.version.Entry().Version.ID)
	}
	return h.draft.id
}

// Extent describes the handle's content now. A draft that is unchanged gives
// the Content of its base.
func (h *Handle) Extent() Extent {
	if h.version != nil {
		return extentOf(h.version.Entry())
	}
	if early := h.source(); early != nil {
		extent := extentOf(early.Entry())
		extent.Draft = true
		return extent
	}
	return h.draft.extentOrBase()
}

// Access returns what the handle was opened for.
func (h *Handle) Access() Access { return h.access }

// Shared reports whether another writer of the file would join the handle's draft.
func (h *Handle) Shared() bool {
	return h.draft != nil && !h.draft.put && h.node.draftOf(h.draft.file) == h.draft
}

// OpensDraft reports whether the handle is of a draft, and not of a version.
func (h *Handle) OpensDraft() bool { return h.draft != nil }

// Gated reports whether the handle's draft is lent in a way that suits only its
// first writer: see store.Draft.Gated.
func (h *Handle) Gated() bool {
	if h.draft == nil {
		return false
	}
	copied := h.draft.copy.Load()
	return copied != nil && copied.Gated()
}

// IsPut reports whether the handle writes a BlockId, all or nothing.
func (h *Handle) IsPut() bool { return h.access.Write && h.draft.put }

// Settled reports whether the content is a plain file on this node that will never
// change, so that the kernel may as well cache it.
func (h *Handle) Settled() bool {
	return h.version != nil && (h.version.LocalFile() != nil || h.version.IsEmpty())
}

// Spoiled reports whether the content is a local copy that has been found bad.
func (h *Handle) Spoiled() bool {
	return h.version != nil && h.version.LocalFile() != nil && h.version.LocalFile().Condemned()
}

// Arriving reports whether the content is a whole version that is being fetched.
func (h *Handle) Arriving() bool {
	return h.version != nil && h.version.IsFetching()
}

// Lend offers a file that holds the handle's content and nothing else, if there
// is one, for the kernel to use directly. It reports whether accept took it.
func (h *Handle) Lend(accept func(*os.File) bool) bool {
	if h.version != nil {
		return h.version.Lend(accept)
	}
	h.lent.Store(h.draft.lend(accept))
	return h.lent.Load()
}

// ReadAt fills p, or as much of it as lies before the end.
func (h *Handle) ReadAt(ctx context.Context, p []byte, offset int64) (int, error) {
	if version := h.source(); version != nil {
		return version.ReadAt(ctx, p, offset)
	}
	return h.draft.readAt(ctx, p, offset)
}

// Span is ReadAt without the copy, for a version that is being fetched into a file.
// Otherwise it returns nil. The bytes are mapped until Close, and are only for the
// kernel to read: a disk's failure would crash any other reader.
func (h *Handle) Span(ctx context.Context, offset int64, length int) ([]byte, error) {
	if h.version == nil {
		return nil, nil
	}
	return h.version.Span(ctx, offset, length)
}

// WriteAt writes all of p.
func (h *Handle) WriteAt(ctx context.Context, p []byte, offset int64) error {
	return h.change(ctx, edit{
		from:  offset,
		check: func() error { return h.checkEnd(ctx, offset, len(p)) },
		apply: func(copied *store.Draft) error { return copied.WriteAt(p, offset) },
	})
}

// Append writes all of p at the end, wherever other nodes have moved that.
func (h *Handle) Append(ctx context.Context, p []byte) error {
	return h.change(ctx, edit{from: block.MaxSize, apply: func(copied *store.Draft) error { return copied.WriteAt(p, store.AtEnd) }})
}

// Truncate sets the size.
func (h *Handle) Truncate(ctx context.Context, size int64) error {
	return h.change(ctx, truncation(size))
}

// Allocate is fallocate(2).
func (h *Handle) Allocate(ctx context.Context, mode uint32, offset, length int64) error {
	return h.change(ctx, edit{from: offset, apply: func(copied *store.Draft) error { return copied.Allocate(mode, offset, length) }})
}

func (h *Handle) change(ctx context.Context, e edit) error {
	if !h.access.Write {
		return block.ErrInvalid.Errorf("the file is not open for writing")
	}
	// The wait for another node's turn to end must not hold up the draft's other handles.
	d := h.draft
	for deadline := time.Now().Add(h.node.timeout); ; {
		d.mu.Lock()
		h.closing, h.wrote = false, true
		err := d.change(ctx, e)
		if err == nil {
			h.soughtEnd.Store(nil)
		}
		d.mu.Unlock()
		if !errors.Is(err, block.ErrLocked) {
			return err
		}
		switch err := h.node.master.WatchClaims(ctx, d.file); {
		case err == nil: // the turn may be ours now
		case !errors.Is(err, block.ErrLocked):
			return err
		case ctx.Err() != nil:
			return block.ErrInterrupted
		case time.Now().After(deadline):
			return block.ErrBusy.Errorf("another node is still writing the file")
		}
	}
}

// Close ends the handle. If it was the draft's last writer, the draft is published.
func (h *Handle) Close() {
	switch {
	case h == nil:
	case h.version != nil:
		h.version.Close()
	default:
		h.draft.leave(h)
		h.early.Close()
	}
}

// handleOn gives a reader a version, and counts the hit.
func (n *Node) handleOn(version *read.Version) *Handle {
	n.reader.CountHit(version)
	return &Handle{node: n, version: version, access: Access{Read: true}}
}

// OpenSlice opens a slice by its name.
func (n *Node) OpenSlice(ctx context.Context, at catalog.Key) (*Handle, error) {
	version, err := n.outputs.OpenSlice(ctx, at)
	if err != nil {
		return nil, err
	}
	return n.handleOn(version), nil
}

package files

import (
	"context"
	"os"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/read"
	"github.com/blockfs/blockfs/node/vfs"
	"github.com/blockfs/blockfs/node/write"
)

// Handle is one open of a file: of a version, or of a draft to read or to write it. Its
// methods may be called concurrently, but none after Close.
type Handle struct {
	opener  *Opener
	content content
	version *read.Version // nil for a draft
	draft   *write.Draft  // nil for a version
	writer  *write.Writer // nil unless the handle writes
}

// content is what the three kinds of open have in common.
type content interface {
	Extent() vfs.Extent
	ReadAt(ctx context.Context, p []byte, offset int64) (int, error)
	OfferPassthrough(accept func(*os.File) bool) bool
	Close()
}

type openVersion struct{ *read.Version }

func (v openVersion) Extent() vfs.Extent { return vfs.ExtentOf(v.Entry()) }

// Version returns what the handle has open, or nil if that is a draft.
func (h *Handle) Version() *read.Version { return h.version }

// Draft returns what the handle has open, or nil if that is a version.
func (h *Handle) Draft() *write.Draft { return h.draft }

// Writer returns the means to write, or nil if the handle is only for reading.
func (h *Handle) Writer() *write.Writer { return h.writer }

func (h *Handle) file() block.Ino {
	if h.version != nil {
		return h.version.Entry().Ino
	}
	return h.draft.File()
}

// Access returns what the handle was opened for.
func (h *Handle) Access() vfs.Access {
	if h.writer == nil {
		return vfs.Access{Read: true}
	}
	return h.writer.Access()
}

// IsPut reports whether the handle writes a block that is all or nothing.
func (h *Handle) IsPut() bool { return h.writer != nil && h.draft.IsPut() }

// Changed reports whether the handle writes a draft that has something to publish.
func (h *Handle) Changed() bool { return h.writer != nil && h.draft.Changed() }

// Content identifies what the handle reads and writes. It never changes.
func (h *Handle) Content() vfs.Content {
	if h.version != nil {
		return vfs.Content(h.version.Entry().Version.ID)
	}
	return h.draft.ID()
}

// Extent describes the handle's content now. A draft that is unchanged gives
// the Content of its base.
func (h *Handle) Extent() vfs.Extent { return h.content.Extent() }

// ReadAt fills p, or as much of it as lies before the end.
func (h *Handle) ReadAt(ctx context.Context, p []byte, offset int64) (int, error) {
	return h.content.ReadAt(ctx, p, offset)
}

// OfferPassthrough offers a file that holds the handle's content and nothing else, if
// there is one, for the kernel to use directly. It reports whether accept took it.
func (h *Handle) OfferPassthrough(accept func(*os.File) bool) bool {
	return h.content.OfferPassthrough(accept)
}

// Find serves SEEK_HOLE and SEEK_DATA: it returns the first offset from this one that is in
// a hole, or that is not, and false if there is none. A version's holes are its whole chunks
// of zeros, which its checksums show. A draft has none to show. The end counts as a hole.
// The size can be more than the handle's own: see Growth.
func (h *Handle) Find(offset, size int64, hole bool) (int64, bool) {
	if offset < 0 || offset >= size {
		return 0, false
	}
	for ; offset < size; offset += block.ChunkSize - offset%block.ChunkSize {
		inHole := h.version != nil && h.version.Entry().Version.IsHole(int(offset/block.ChunkSize))
		if inHole == hole {
			return offset, true
		}
	}
	return size, hole
}

// Reopen opens the handle's own content again: to read it, or to add a writer to its
// draft. It fails with write.ErrNoDraft if the content cannot be had that way.
func (h *Handle) Reopen(ctx context.Context, access vfs.Access) (*Handle, error) {
	switch {
	case access.Write && h.writer != nil:
		return h.opener.onWriter(h.writer.Reopen(ctx, access))
	case access.Write:
		return nil, write.ErrNoDraft
	case h.version != nil:
		return h.opener.onVersion(h.version.Share()), nil
	}
	return h.opener.onReader(h.draft.OpenReader(ctx))
}

// Sync makes the handle's content survive a power cut: a version on all its
// replicas, a draft on this node, and a put once it is closed.
func (h *Handle) Sync(ctx context.Context) (err error) {
	names := h.opener.names
	if h.version != nil {
		err = names.publisher.SyncFile(ctx, h.version.Entry())
	} else {
		_, err = h.draft.Sync(ctx)
	}
	if err == nil {
		err = names.catalog.Sync(ctx)
	}
	return names.endSync(ctx, h.file(), err)
}

// SyncWrites is Sync for O_SYNC and O_DSYNC, which come with every write. It syncs
// the catalog only if the draft's bytes depend on that.
func (h *Handle) SyncWrites(ctx context.Context) error {
	catalogChanged, err := h.draft.Sync(ctx)
	if catalogChanged && err == nil {
		err = h.opener.names.catalog.Sync(ctx)
	}
	return h.opener.names.endSync(ctx, h.draft.File(), err)
}

// SetLock takes, changes or frees a lock on the handle's file.
func (h *Handle) SetLock(ctx context.Context, lock proto.Lock, wait bool) error {
	return h.opener.locks.setThrough(ctx, h, lock, wait)
}

// Close ends the handle. If it was its draft's last writer, the draft is published.
func (h *Handle) Close() { h.content.Close() }

// Discard is Close for a handle that never reached its program: see write.Writer.Discard.
func (h *Handle) Discard() {
	if h.writer != nil {
		h.writer.Discard()
	} else {
		h.Close()
	}
}

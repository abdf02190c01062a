package files

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/vfs"
)

// Growth lets handles that read the same bytes of an ordinary file see what is added to it. It moves
// them on to each later version that starts with all the bytes that they have, and to no other.
//
// Lock order: advancing, then mu.
type Growth struct {
	users    atomic.Int32
	finished atomic.Bool   // the file is gone, or is all or nothing
	refused  atomic.Uint64 // the last content that was found to differ

	advancing sync.Mutex

	mu sync.RWMutex // held for reading while the handles below are in use
	// latest serves reads, and shown gives the size. They are nil until the file has grown,
	// and differ only while the kernel is being readied for the new bytes.
	latest, shown *Handle
}

// Join adds a handle, which must call Leave.
func (g *Growth) Join() { g.users.Add(1) }

// Leave undoes Join. The caller must have no call of Advance under way.
func (g *Growth) Leave() {
	if g.users.Add(-1) == 0 && g.latest != nil {
		g.latest.Close()
	}
}

// Grown reports whether the handles have moved on from their own content.
func (g *Growth) Grown() bool {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.latest != nil
}

// Extent describes what one of the handles reads now.
func (g *Growth) Extent(h *Handle) vfs.Extent {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return orOwn(g.shown, h).Extent()
}

// ReadAt is Handle.ReadAt, with what has been added.
func (g *Growth) ReadAt(ctx context.Context, h *Handle, p []byte, offset int64) (int, error) {
	g.mu.RLock()
	latest := g.latest
	if latest == nil { // a slow read of the handle's own content must not hold up Advance
		g.mu.RUnlock()
		return h.ReadAt(ctx, p, offset)
	}
	defer g.mu.RUnlock()
	return latest.ReadAt(ctx, p, offset)
}

func orOwn(later, own *Handle) *Handle {
	if later != nil {
		return later
	}
	return own
}

// MayAdvance reports whether Advance could have anything to do. It never calls the master.
func (g *Growth) MayAdvance(h *Handle) bool {
	if g.finished.Load() {
		return false
	}
	file, cached := h.opener.names.Peek(catalog.Self(h.file()))
	return !cached || g.isBehind(g.Extent(h), file.Extent)
}

func (g *Growth) isBehind(have, latest vfs.Extent) bool {
	return latest.Size > have.Size && uint64(latest.Content) != g.refused.Load()
}

// Kernel says how the kernel reaches the bytes of a Growth's handles.
type Kernel struct {
	Passthrough bool
	// Prepare is called with the old size once reads get the new bytes, and before Extent shows them.
	Prepare func(oldSize int64)
}

// Advance moves on to the file's latest bytes if they continue those of a handle, and reports
// whether it has. It does nothing while another call is at work.
func (g *Growth) Advance(ctx context.Context, h *Handle, kernel Kernel) (bool, error) {
	if !g.advancing.TryLock() {
		return false, nil
	}
	defer g.advancing.Unlock()
	previous := g.latest
	current := orOwn(previous, h)
	have := current.Extent()
	if current.draft != nil && have.Content == current.draft.ID() && current.draft.Changed() {
		return false, nil // it shows every write as it is made
	}
	next, err := g.openLonger(ctx, h, have, kernel)
	if next == nil {
		return false, err
	}
	continues, err := next.startsWith(ctx, current, have.Size)
	if continues && kernel.Passthrough {
		err = h.lengthenFrom(ctx, next, have.Size)
	} else if !continues && err == nil {
		g.refused.Store(uint64(next.Content()))
	}
	if !continues || err != nil {
		next.Close()
		return false, err
	}
	g.set(&g.latest, next)
	kernel.Prepare(have.Size)
	g.set(&g.shown, next)
	if previous != nil {
		previous.Close()
	}
	return true, nil
}

func (g *Growth) set(field **Handle, to *Handle) {
	g.mu.Lock()
	defer g.mu.Unlock()
	*field = to
}

// openLonger opens the latest bytes of a handle's file, or returns nil if those are no longer than an extent.
func (g *Growth) openLonger(ctx context.Context, h *Handle, have vfs.Extent, kernel Kernel) (*Handle, error) {
	o := h.opener
	view, err := o.names.catalog.Lookup(ctx, catalog.Self(h.file()))
	isAtomic := false
	if err == nil {
		isAtomic, err = o.names.IsAtomic(ctx, view.Key(), view.Atomicity)
	}
	switch {
	case isAtomic || errors.Is(err, block.ErrNotFound):
		g.finished.Store(true)
		return nil, nil
	case err != nil || view.FirstPut: // without the master, nothing is known to have been added
		return nil, nil
	case have.Size == 0 && !kernel.Passthrough && g.isBehind(have, o.drafts.Overlay(view).Extent):
		return o.Open(ctx, view.Ino, vfs.Access{Read: true}) // any draft on this node continues no bytes
	case !g.isBehind(have, vfs.ExtentOf(view.Entry)):
		return nil, nil
	}
	version, err := o.reader.Get(ctx, view)
	if err != nil {
		return nil, err
	}
	return o.onVersion(version), nil
}

// startsWith reports whether two handles have the same first size bytes.
func (h *Handle) startsWith(ctx context.Context, other *Handle, size int64) (bool, error) {
	for chunk := range block.Chunks(size) {
		mine, err := h.chunkSum(ctx, chunk, size)
		if err != nil {
			return false, err
		}
		if theirs, err := other.chunkSum(ctx, chunk, size); err != nil || mine != theirs {
			return false, err
		}
	}
	return true, nil
}

// chunkSum returns the checksum of one chunk of the handle's first size bytes. It reads only
// what its version's own checksums do not cover.
func (h *Handle) chunkSum(ctx context.Context, chunk int, size int64) (block.Sum, error) {
	offset, length := block.ChunkSpan(size, chunk)
	if h.version != nil {
		v := h.version.Entry().Version
		if _, stored := block.ChunkSpan(v.Size, chunk); v.Uncompressed == 0 && stored == length {
			return v.Sums.At(chunk), nil
		}
	}
	buffer := block.NewBuffer()
	defer buffer.Free()
	n, err := h.ReadAt(ctx, buffer[:length], offset)
	return block.SumOf(buffer[:n]), err
}

// lengthenFrom adds another handle's bytes, from an offset on, to the file that the kernel serves this one from.
func (h *Handle) lengthenFrom(ctx context.Context, longer *Handle, offset int64) error {
	buffer := block.NewBuffer()
	defer buffer.Free()
	for size := longer.Extent().Size; offset < size; {
		if ctx.Err() != nil {
			return block.ErrInterrupted
		}
		n, err := longer.ReadAt(ctx, buffer[:], offset)
		if err == nil {
			err = h.lengthen(buffer[:n], offset)
		}
		if err != nil {
			return err
		}
		offset += int64(n)
	}
	return nil
}

func (h *Handle) lengthen(p []byte, offset int64) error {
	if h.version != nil {
		return h.version.LocalFile().Lengthen(p, offset)
	}
	return h.draft.LengthenFinal(p, offset)
}

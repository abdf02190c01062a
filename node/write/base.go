package write

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/publish"
	"github.com/blockfs/blockfs/node/read"
)

// base is the version that a draft reads as while it is unchanged, and starts from when it
// changes. Any goroutine may call entry and updateFirstPut. The other methods need Draft.mu.
type base struct {
	names    publish.Names
	versions publish.Versions
	file     atomic.Pointer[catalog.Entry]
	version  *read.Version // open while the draft is unchanged and someone may read it, or else nil

	own   block.VersionID // the last version that the draft has published while open
	moves atomic.Uint64   // see Draft.Moves
}

func (b *base) init(publisher *publish.Publisher, e *catalog.Entry) {
	b.names, b.versions = publisher.Master.Names, publisher.Versions
	b.setEntry(e)
}

// entry returns the file as of the base version.
func (b *base) entry() *catalog.Entry { return b.file.Load() }

// setEntry counts a move first, so that nobody finds the new entry with the old count.
func (b *base) setEntry(e *catalog.Entry) {
	if before := b.entry(); before != nil && e.Version.ID != before.Version.ID && (b.own == 0 || e.Version.ID != b.own) {
		b.moves.Add(1)
		b.own = 0
	}
	b.file.Store(e)
}

// updateFirstPut takes up a new name or new attributes of a file that has no version yet.
func (b *base) updateFirstPut(e *catalog.Entry) {
	if before := b.entry(); before.FirstPut {
		b.file.CompareAndSwap(before, e)
	}
}

func (b *base) isOpen() bool { return b.version != nil }

// set makes an open version the base.
func (b *base) set(v *read.Version) {
	b.version.Close()
	b.version = v
	b.setEntry(v.Entry())
}

// keepToOpenVersion undoes a setEntry, if a version is open: readers are still getting its bytes.
func (b *base) keepToOpenVersion() {
	if b.isOpen() {
		b.setEntry(b.version.Entry())
	}
}

// refresh moves on to the file's current version. It opens that version if the caller will
// read it, or someone already may.
func (b *base) refresh(ctx context.Context, willRead bool) error {
	view, err := b.names.Lookup(ctx, catalog.Self(b.entry().Ino))
	if err != nil {
		return err
	}
	if !willRead && !b.isOpen() {
		b.setEntry(view.Entry)
		return nil
	}
	if b.isOpen() {
		if view, err = b.versions.CheckSynced(ctx, view); err != nil { // as Get would
			return err
		}
		if b.version.Entry().Version.ID == view.Version.ID {
			b.keepToOpenVersion()
			return nil
		}
	}
	version, err := b.versions.Get(ctx, view)
	if err == nil {
		b.set(version)
	}
	return err
}

// openIfCurrent opens the base for a reader. It fails with ErrNoDraft if the file has a later version.
func (b *base) openIfCurrent(ctx context.Context) (*read.Version, error) {
	view, err := b.names.Lookup(ctx, catalog.Self(b.entry().Ino))
	switch {
	case errors.Is(err, block.ErrNotFound) && b.isOpen(): // removed, and opened again through /proc
		return b.version.Share(), nil
	case err != nil:
		return nil, err
	case view.Version.ID != b.entry().Version.ID:
		return nil, ErrNoDraft
	}
	return b.versions.Get(ctx, view)
}

// close closes the version, and keeps its entry.
func (b *base) close() {
	b.version.Close()
	b.version = nil
}

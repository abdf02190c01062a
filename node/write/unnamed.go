package write

import (
	"context"
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/publish"
	"github.com/blockfs/blockfs/node/vfs"
)

// An unnamed file, as O_TMPFILE makes one, is a draft whose file is not in the catalog. So it
// is like an open file that has been removed: nothing of it is replicated, published or recovered.

// OpenUnnamed opens an empty draft of a file that the master has not heard of.
func (s *Drafts) OpenUnnamed(ctx context.Context, e *catalog.Entry, access vfs.Access) (*Writer, error) {
	d := s.newDraft(e, ordinary)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.claim.Orphan()
	s.table.set(d)
	access.Truncate = true
	return d.join(ctx, access)
}

// Name adds an unnamed file to the catalog as an entry, with all that has been written so far.
// Its draft goes on as that file's. It fails with block.ErrNotFound if the draft has ended.
func (s *Drafts) Name(ctx context.Context, e *catalog.Entry) error {
	d := s.table.get(e.Ino)
	if d == nil {
		return block.ErrNotFound
	}
	err := d.ifStillOpen(ctx, func() error { return d.name(ctx, e) })
	if errors.Is(err, ErrNoDraft) {
		return block.ErrNotFound
	}
	return err
}

// name needs d.mu.
func (d *Draft) name(ctx context.Context, e *catalog.Entry) error {
	if d.failure != nil {
		return d.failure
	}
	p, content, copied := d.publisher, d.content.Load(), d.live.stamp()
	version, err := p.PublishAsNew(ctx, e, content, d.options.fsynced)
	if err != nil {
		return err
	}
	d.claim = p.NewClaim(d.file)
	if err := d.ensureClaim(p.Life, publish.Shared); err != nil {
		d.claim.Orphan()
		d.fail(err) // the name has been made, so only later writes and the close can fail
		return nil
	}
	content.TakeUp(&d.claim, version.ID)
	d.linkForRecovery()
	d.live.published = copied
	d.live.noteWrite()
	return nil
}

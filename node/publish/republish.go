package publish

import (
	"context"
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/store"
)

// Republication asks for bytes that this node already has to become a file's version.
type Republication struct {
	Over   *catalog.Entry // the file, whose bytes must not have changed since
	Mode   ClaimMode
	Create func(store.Spec) (*store.Writer, error) // starts a copy with the bytes
	// Missing is how many leading bytes that copy lacks. They are those of the file's version.
	Missing int64
	Fsynced bool // as in Options
}

// Republish publishes a copy of an open draft, or a draft that was found after a crash.
// It fails with block.ErrExists if the file has been written since, and with
// block.ErrNotFound if it has been removed. Too few replicas are left for repair.
func (p *Publisher) Republish(ctx context.Context, r Republication) (none block.Version, _ error) {
	claim := p.NewClaim(r.Over.Ino)
	view, err := claim.Take(ctx, r.Mode)
	if err != nil {
		return none, err
	}
	defer claim.Release()
	if view.BytesID != r.Over.BytesID {
		return none, block.ErrExists
	}

	target, content := Target{File: view.Entry, Level: view.Level}, &Content{publisher: p}
	if r.Missing > 0 {
		base, err := p.Versions.Get(ctx, view)
		if err != nil {
			return none, err
		}
		content.base, content.prefix = &base.Entry().Version, unfetchedPrefix{base, r.Missing}
	}
	if _, err := content.create(&claim, target, func() (*store.Writer, error) { return r.Create(claim.spec(target)) }); err != nil {
		return none, err
	}
	defer content.Close()
	content.copy.TrustSums(view.Version.Sums, block.Chunks(r.Missing))

	pending, err := p.Prepare(&claim, content, Options{Target: target, Fsynced: r.Fsynced, OnlyOver: &view.Version.ID})
	if err != nil {
		return none, err
	}
	defer pending.Close()
	p.Publish(&claim, pending)
	if pending.Status != Committed {
		return none, pending.Err
	}
	return pending.Version, nil
}

// ChangeLevel publishes a file's bytes again, at another level. The context bounds only the
// wait for other writers. It fails with block.ErrExists if a rewrite gets there first, or
// a level that outranks this one.
func (p *Publisher) ChangeLevel(ctx context.Context, set catalog.SetLevel) error {
	claim := p.NewClaim(set.Ino)
	view, err := claim.Take(ctx, Exclusive)
	defer claim.Release()
	if err != nil || view.Version.ID == 0 {
		return err
	}
	claim.DropAdvice()
	base, err := p.Versions.Get(p.Life, view)
	if err != nil {
		return err
	}
	file := base.Entry()
	claim.RequireBase(file.Version.ID)

	target := Target{File: file, Level: set.Level}
	content, err := p.ContentFrom(p.Life, &claim, target, base, Edit{})
	base.Close()
	if err != nil {
		return err
	}
	defer content.Close()
	if err := content.SetModified(file.Mtime); err != nil {
		return err
	}

	pending, err := p.Prepare(&claim, content, Options{
		Target: target, SameBytes: true, OnlyOver: &file.Version.ID, UnlessOwnLevel: set.UnlessOwn,
		Durable: set.Level.Disk(), // the version that it replaces may have been on disk for long
	})
	if err != nil {
		return block.IgnoreNotFound(err)
	}
	defer pending.Close()
	if pending.Err == nil { // or else the old version is safer than one that is short of replicas
		p.Publish(&claim, pending)
	}
	return pending.Err
}

// SyncFile makes a file's version survive a power cut, and has the catalog require the
// same of every version that replaces it.
func (p *Publisher) SyncFile(ctx context.Context, e *catalog.Entry) error {
	if err := p.Peers.SyncVersion(ctx, e.Version); err != nil || e.Synced || !e.Version.Level.Disk() {
		return err
	}
	_, err := p.Master.Names.Change(ctx, catalog.Op{MarkSynced: &catalog.MarkSynced{File: e.Ino, Version: e.Version.ID}})
	return block.IgnoreNotFound(err)
}

// IgnoreOvertaken is for a caller of Republish who is content if the file has been
// written again, or removed.
func IgnoreOvertaken(err error) error {
	if errors.Is(err, block.ErrExists) {
		return nil
	}
	return block.IgnoreNotFound(err)
}

package write

import (
	"context"
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/publish"
	"github.com/blockfs/blockfs/node/vfs"
)

// ErrExistsAlready is the result of PutRequest.IfMissing for a block that is there.
var ErrExistsAlready = errors.New("the block is there already")

// PutRequest asks for a put, under any name, that only Commit can publish.
type PutRequest struct {
	At        catalog.Key
	Mode      uint32
	Owner     vfs.Owner
	IfMissing bool // not if the block is there and can be read
	// MayWrite says whether the caller may write a file, or else add one to a directory.
	MayWrite func(*catalog.Entry) bool
}

// HeldPut is a put that no close publishes. Commands such as compute use it, to publish only
// once a program has succeeded. It ends with Commit or Abandon.
type HeldPut struct{ holder *Writer }

// Begin waits, without limit, for a put's turn.
func (s *Drafts) Begin(ctx context.Context, req PutRequest) (*HeldPut, error) {
	for {
		var holder *Writer
		view, err := s.publisher.Master.Names.Lookup(ctx, req.At)
		if errors.Is(err, block.ErrNotFound) {
			holder, err = s.beginNew(ctx, req)
		} else if err == nil {
			holder, err = s.beginOver(ctx, req, view)
		}
		if err == nil {
			return &HeldPut{holder}, nil
		} else if !errors.Is(err, block.ErrBusy) && !errors.Is(err, block.ErrExists) {
			return nil, err
		}
	}
}

func (s *Drafts) beginNew(ctx context.Context, req PutRequest) (*Writer, error) {
	master := s.publisher.Master
	dir, err := master.Names.Lookup(ctx, catalog.Self(req.At.Dir))
	if err != nil {
		return nil, err
	}
	if !req.MayWrite(dir.Entry) {
		return nil, block.ErrPermission
	}
	create := vfs.Creation(req.At, block.Ino(master.NewID()), req.Mode, req.Owner)
	create.FirstPut = true
	_, holder, err := s.create(ctx, create, heldPut, vfs.Access{Write: true})
	return holder, err
}

// beginOver fails with block.ErrBusy if the caller should look at the name again.
func (s *Drafts) beginOver(ctx context.Context, req PutRequest, view proto.View) (*Writer, error) {
	first := req
	first.IfMissing = req.IfMissing && view.OpenOn == "" // a checkpoint may be only a part, so its writer is waited for
	if err := s.checkNeeded(ctx, first, view); err != nil {
		return nil, err
	}
	d := s.newDraft(view.Entry, heldPut)
	d.mu.Lock()
	defer d.mu.Unlock()
	view, err := d.claim.Take(ctx, publish.Exclusive)
	if errors.Is(err, block.ErrNotFound) {
		return nil, block.ErrBusy
	} else if err != nil {
		return nil, err
	}
	// The put that this one waited for may have made the block.
	if err = s.checkNeeded(ctx, req, view); err == nil && !req.MayWrite(view.Entry) {
		err = block.ErrPermission
	}
	if err != nil {
		d.claim.Release()
		return nil, err
	}
	d.claimed(view.Entry)
	s.table.set(d)
	return d.join(ctx, vfs.Access{Write: true, Truncate: true})
}

// checkNeeded fails if a put should not go on, given what is at its name.
func (s *Drafts) checkNeeded(ctx context.Context, req PutRequest, view proto.View) error {
	switch {
	case !s.isAt(ctx, view.Entry, req.At): // it has been renamed meanwhile
		return block.ErrBusy
	case !view.IsFile():
		return block.ErrIsDir.Errorf("%q is not a regular file", view.Name)
	case !req.IfMissing || view.BytesID == 0:
		return nil
	}
	// Only opening the block tells, since a holder that has just died is still listed.
	switch version, err := s.publisher.Versions.Get(ctx, view); {
	case err == nil:
		version.Close()
		return ErrExistsAlready
	case errors.Is(err, block.ErrNotFound):
		return block.ErrBusy
	case block.KindOf(err) == block.ErrIO:
		return nil
	default:
		return err
	}
}

// isAt reports whether a name leads to a file. The entry of a linked file may have any of its names.
func (s *Drafts) isAt(ctx context.Context, e *catalog.Entry, at catalog.Key) bool {
	if e.Key() == at || !e.IsLinked() {
		return e.Key() == at
	}
	found, err := s.publisher.Master.Names.Lookup(ctx, at)
	return err == nil && found.Ino == e.Ino
}

// Ino returns the put's file.
func (p *HeldPut) Ino() block.Ino { return p.holder.draft.file }

// Open returns a writer of the put, or block.ErrNotFound if the put has ended.
func (p *HeldPut) Open() (*Writer, error) {
	d := p.holder.draft
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.state.get() == ended {
		return nil, block.ErrNotFound
	}
	return d.addWriter(p.holder.access), nil
}

// Abandon ends the put without publishing it.
func (p *HeldPut) Abandon() { p.holder.Close() }

// Commit publishes held puts, all or none, and ends them. Their writers must have been
// closed. Nobody sees one published and the next not, since all are pending first.
func Commit(puts ...*HeldPut) error {
	if len(puts) == 0 {
		return block.ErrInvalid.Errorf("no put has been begun")
	}
	drafts := make([]*Draft, len(puts))
	for i, p := range puts {
		drafts[i] = p.holder.draft
		drafts[i].mu.Lock()
		defer drafts[i].mu.Unlock()
	}
	allPending, err := prepareAll(drafts)
	for i, d := range drafts {
		if !allPending {
			d.fail(errAbandoned)
		}
		d.removeWriter(puts[i].holder)
	}
	return err
}

// prepareAll makes each draft's version need the last's, so that if the node dies
// in between, the master publishes none. It needs their locks.
func prepareAll(drafts []*Draft) (allPending bool, err error) {
	first, last := drafts[0], drafts[len(drafts)-1]
	allPending = true
	for _, d := range drafts {
		if d != last {
			d.options.needs = last.claim.Version()
		}
		err = errors.Join(err, d.failure)
		if allPending && d.failure == nil {
			err = errors.Join(err, d.prepare())
		}
		allPending = allPending && d.pending != nil
		if d.claim.Orphaned() {
			err = block.ErrNotFound.Errorf("%q was removed while it was being written", d.base.entry().Name)
		}
	}
	if !allPending || first == last || first.options.needs == last.claim.Version() {
		return allPending, err
	}
	// The last has had to claim another version id, so the first is stored again to need that.
	first.options.needs = last.claim.Version()
	if err = first.withdraw(); err == nil {
		err = first.prepare()
	}
	return err == nil && first.pending != nil, err
}

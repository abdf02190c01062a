package node

import (
	"context"
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/store"
)

// republication asks for bytes that this node already has to become a file's version.
type republication struct {
	over    master.View // the file, whose version must not have changed
	create  func(store.Spec) (*store.Draft, error)
	missing int64 // leading bytes to take from that version instead
	inTurn  bool  // fail with block.ErrLocked if the file has a writer
	synced  bool  // the bytes have had an fsync
}

// republish returns the new version, or the zero one. It fails
// with block.ErrExists if the file has been replaced, or block.ErrNotFound.
func (n *Node) republish(ctx context.Context, r republication) (none block.Version, _ error) {
	d := n.newDraft(r.over.Entry, false)
	d.mu.Lock()
	defer d.mu.Unlock()
	defer d.end()
	view, err := d.takeClaim(ctx, r.inTurn)
	if err != nil {
		return none, err
	} else if view.Origin != r.over.Origin {
		return none, block.ErrExists
	}
	d.promised, d.onlyOver = d.promised || r.synced, &view.Version.ID
	if r.missing > 0 {
		if err := d.openBase(ctx, view); err != nil {
			return none, err
		}
		d.amends, d.hollow = true, r.missing
	}
	if err := d.start(func() (*store.Draft, error) { return r.create(d.spec()) }); err != nil {
		return none, err
	}
	d.copy.Load().Assume(view.Version.Sums, block.Chunks(r.missing))
	if err = d.prepare(); d.pending == nil || d.pending.inDoubt || d.unsynced {
		return none, err
	}
	return d.pending.version, nil // repair makes up for any replica that it lacks
}

// ignoreOvertaken is for a caller who is content if the file has been replaced or removed.
func ignoreOvertaken(err error) error {
	if errors.Is(err, block.ErrExists) {
		return nil
	}
	return block.IgnoreNotFound(err)
}
